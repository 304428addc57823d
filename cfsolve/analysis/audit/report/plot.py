"""The chart of each group's outcomes, drawn with matplotlib."""

from typing import TYPE_CHECKING

import numpy as np

from cfsolve.analysis.audit.report.wording import Wording
from cfsolve.support.plotting import axes_or_new, without_math

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_GROUPS = 20
_NARROWEST_LABEL = 0.07  # A narrower share has no room for its figure.


def plot_outcomes(words: Wording, ax: "Axes | None") -> "Axes":
    """Draw one bar for each group, divided into its shares of each outcome."""
    ax = axes_or_new(ax)
    from matplotlib import ticker

    groups = words.charted(_MOST_GROUPS)
    sizes = np.array([len(words.tables.cohorts[g].rows) for g in groups])
    places, left = np.arange(len(groups)), np.zeros(len(groups))
    for segment in words.segments:
        shares = np.array(segment.counts)[groups] / sizes
        bars = ax.barh(places, shares, left=left, color=segment.colour, label=without_math(segment.name))
        labels = [f"{share:.0%}" if share >= _NARROWEST_LABEL else "" for share in shares]
        ax.bar_label(bars, labels, label_type="center", color=segment.text_colour)
        left = left + shares
    ax.set_yticks(places, [without_math(words.groups[g]) for g in groups])
    left_out = len(words.largest(len(words.groups))) - len(groups)
    ax.set(xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5))
    ax.set_xlabel("Share of the group's rows" + (f" ({left_out:,} smaller groups are not shown)" if left_out else ""))
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(words.segments), frameon=False)
    return ax
