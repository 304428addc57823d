"""The plot of the gaps to the optimum."""

from typing import TYPE_CHECKING

import numpy as np

from cfsolve.support.arrays import Floats
from cfsolve.support.plotting import axes_or_new, without_math

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHORTEST_AXIS = 2.0


def plot_gaps(ratios: Floats, ax: "Axes | None", label: str | None) -> "Axes":
    """Draw a performance profile. A row whose ratio is not finite is never reached, so the curve ends below 100%."""
    ax = axes_or_new(ax)
    from matplotlib import ticker

    reached = np.sort(ratios[np.isfinite(ratios)])
    end = max(1.1 * reached.max(initial=1.0), _SHORTEST_AXIS, ax.get_xlim()[1] if ax.lines else 0)
    multiples = np.unique(np.r_[1.0, reached, end])
    shares = np.searchsorted(reached, multiples, side="right") / max(len(ratios), 1)
    ax.step(multiples, shares, where="post", label=label and without_math(label))
    ax.set(xscale="log", xlim=(1, end), ylim=(0, 1.03))
    ax.set(xlabel="Cost as a multiple of the proved optimum", ylabel="Rows answered within it")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(ticker.StrMethodFormatter("{x:g}") if end < 10 else ticker.NullFormatter())
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if label:
        ax.legend(loc="lower right")
    return ax
