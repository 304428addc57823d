"""The numbers that steer the search. `experiments/genetic_ablation.py` measures what each is worth."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Each row has a copy, so that other values can be tried without compiling again. Most are chances."""

    # A parent's merit is its gain, less these for each child that it has had and for the incumbent's cost.
    use_weight: float = 0.001
    cost_weight: float = 0.15
    parents: float = 60
    attempts: float = 5  # Each child that is wanted has this many tries at being new.

    # Scans take all of the first generation, and then a share that falls to the last.
    scan_span: float = 2.9  # The share falls by a factor of e in this many generations.
    last_scan_share: float = 0.1
    flat_interest: float = 0.004  # A gap between equal gains is scanned as if they differed by this.
    quantile_width: float = 3.4  # All the data is this wide to a scan, where the incumbent's cost is 1.
    tightenings: float = 64  # A new incumbent has this many children in a generation.

    explore: float = 0.31  # A child starts blindly, once the incumbent has stood for long.
    patience: float = 3.4  # That chance is half as large after this many generations.
    add_many: float = 0.26  # Until there is an incumbent, a parent gains several genes at once.
    add: float = 0.78  # A child uses a free place, and does not make one.
    same_move_list: float = 0.57  # A gene that was taken out is put back on its move list.
    move: float = 0.35  # Another gene is moved too.
    replace: float = 0.65  # That is done by drawing a new gene, and not by resizing it.
    wild: float = 0.065  # A new gene takes any move list, and not a good step.
    most_draws: float = 20  # A good step is the best of up to this many.
    full: float = 0.8  # A drawn gene spends all that is left.
    by_marks: float = 0.32  # Otherwise, it is drawn by the curve's marks, and not evenly.


TUNING = Tuning()
