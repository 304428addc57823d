"""The numbers that steer the search. `experiments/genetic_ablation.py` measures what each is worth."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Each row has a copy, so that other values can be tried without compiling again."""

    # A parent's merit is its gain, less these for each unit. Costs are shares of the incumbent's.
    cost_weight: float = 0.11
    excess_weight: float = 0.97  # of cost above the incumbent's
    use_weight: float = 0.0021
    size_weight: float = 0.0028
    repeat_uses: float = 0.41  # a child that scores just as a survivor does counts as so many of its uses

    # Scans take all of the first generation, and then a share that falls to the last.
    scan_span: float = 2.9  # generations in which it falls by a factor of e
    last_scan_share: float = 0.1
    tightenings: float = 64  # children of a new incumbent in a generation

    # A gap's need is its width times its interest: the difference in gain across it, and these.
    level_interest: float = 0.22  # in the gain at its ends, if they differ
    base_interest: float = 0.004
    unknown_rise: float = 0.29  # what is assumed past the last mark
    quantile_width: float = 3.4  # the width of all the data, beside 1 for the incumbent's cost

    # Chances, until there is an incumbent
    start_empty: float = 0.31  # to start from an empty plan
    add_many: float = 0.26  # to add several genes to a parent

    # Chances in exploring
    explore: float = 0.31  # for a child, once the incumbent has stood for long
    patience: float = 3.4  # generations after which it is half of that
    third: float = 0.39  # to add a third gene

    # Chances in varying a plan
    add: float = 0.78  # to use a free place, and not to make one
    same_move_list: float = 0.57  # to put a gene that was taken out back on its move list
    move: float = 0.35  # to move another gene
    move_more: float = 0.13  # and then yet another
    cross: float = 0.2  # to move it by taking a gene of another parent
    replace: float = 0.65  # or else by drawing a new one
    grow: float = 0.34  # or else up, and not down
    snap_moved: float = 0.21

    # Chances in drawing a gene
    wild: float = 0.065  # to take any move list, and not that of a good step
    whole_step: float = 0.78  # to take the good step just as it is
    full: float = 0.8  # or else to spend all that is left
    by_marks: float = 0.32  # or else to draw by the curve's marks
    snap_drawn: float = 0.3

    # A good step is the best of a few.
    most_draws: float = 20
    drawn_share: float = 0.3  # of all steps, at most
    price: float = 0.29  # the gain that the incumbent's cost is worth

    attempts: float = 3
    parents: float = 28


TUNING = Tuning()
