"""matplotlib, which is optional and is imported only to draw."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from cfsolve.errors import CfsolveError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise CfsolveError("Plots need matplotlib. Install it with: pip install matplotlib")


def axes_or_new(ax: "Axes | None") -> "Axes":
    """Return the given axes, or else those of a new figure."""
    if ax is not None:
        return ax
    require_matplotlib()
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def without_math(text: str) -> str:
    """Keep matplotlib from reading the user's text as mathematics."""
    return text.replace("$", r"\$")
