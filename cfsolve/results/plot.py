"""Draws a plan: a strip for each change, over the data's spread, with its safe range."""

import textwrap
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cfsolve.errors import CfsolveError
from cfsolve.results.base import ResultBase
from cfsolve.results.display import headline
from cfsolve.results.letters.filters import about, words
from cfsolve.results.letters.variables import check_ranges, value_of
from cfsolve.schema.features import Categorical, Feature, Numeric
from cfsolve.support.plotting import axes_or_new
from cfsolve.support.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DATA, _PLAN, _SAFE = "0.55", "C0", "C2"
_MOST_CATEGORIES = 7
_OLD: dict[str, Any] = {"marker": "o", "color": "0.15", "markerfacecolor": "white", "label": "now"}
_NEW: dict[str, Any] = {"marker": "o", "color": _PLAN, "label": "plan"}
_RANGE: dict[str, Any] = {"color": _SAFE, "alpha": 0.35, "linewidth": 0, "label": "safe range"}


def plot_result(result: ResultBase, ranges: Mapping[Hashable, Any] | None, ax: "Axes | None") -> "Axes":
    """Draw a strip for each change. Each strip has a scale of its own, which runs from 0 to 1 on the axes."""
    changes, schema = result.changes, result._question.schema
    if not changes:
        raise CfsolveError(f"This result has no changes to draw. It says: {headline(result)}.")
    if ranges is not None:
        check_ranges(changes, ranges)
    elif (explainer := result._question.origin.explainer) is not None:
        ranges = explainer.safe_ranges(result)
    is_new, ax = ax is None, axes_or_new(ax)
    if is_new:
        ax.figure.set_size_inches(8, 1.1 + 0.95 * len(changes))  # type: ignore[union-attr]
    for y, (name, (old, new)) in enumerate(changes.items()):
        feature, span = schema[name], ranges[name] if ranges else None
        if isinstance(feature, Numeric):
            _number(ax, y, feature, old, new, span)
        else:
            assert isinstance(feature, Categorical)
            _category(ax, y, feature, old, new, span or [])
    labels = [textwrap.fill(printable(schema[name].label or name), 24) for name in changes]
    ax.set_yticks(range(len(changes)), labels, parse_math=False)
    ax.set(xlim=(-0.04, 1.04), ylim=(len(changes) - 0.45, -0.55), xticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_title(textwrap.fill(headline(result), 80), loc="left", fontsize="medium", parse_math=False)
    handles = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    style: dict[str, Any] = {
        "ncols": 5,
        "frameon": False,
        "fontsize": "small",
        "columnspacing": 1,
        "handletextpad": 0.4,
    }
    ax.legend(handles.values(), handles, loc="upper right", bbox_to_anchor=(1, 0), **style)
    return ax


def _number(ax: "Axes", y: int, feature: Numeric, old: Any, new: Any, span: Any) -> None:
    """Draw a number's strip. It spans the change and the data's 1st to 99th percentile, so outliers cannot crowd it."""
    percentiles, is_fill = np.array(feature.percentiles), feature.is_missing(old)
    shown = [percentiles[1], percentiles[99], float(new), *([] if is_fill else [float(old)])]
    low, high = (min(shown), max(shown)) if max(shown) > min(shown) else (min(shown) - 1, min(shown) + 1)

    def x(values: Any) -> Any:
        return (np.asarray(values, dtype=np.float64) - low) / (high - low)

    ax.plot(x(percentiles[[1, 99]]), [y, y], color=_DATA, linewidth=1, label="98% of the data")
    ax.fill_between(x(percentiles[[25, 75]]), y - 0.06, y + 0.06, color="0.8", linewidth=0, label="its middle half")
    decimals = 2 - int(np.floor(np.log10(high - low)))  # The ends are written to a hundredth of the scale or so.
    ends = [words(round(float(end), decimals), _unit(feature)) for end in percentiles[[1, 99]]]
    for end, text, side in zip(x(percentiles[[1, 99]]), ends, ("left", "right"), strict=True):
        _write(ax, end, y + 0.24, text, _DATA, side)
    text = f"{about(value_of(feature, old), _unit(feature), new)} → {_words(feature, new)}"
    if span is not None and span[0] != span[1]:
        ax.fill_between(np.clip(x(span), -0.04, 1.04), y - 0.13, y + 0.13, **_RANGE)
        text += f"  (safe from {_words(feature, span[0])} to {_words(feature, span[1])})"
    _move(ax, y, None if is_fill else float(x(old)), float(x(new)), text)


def _category(ax: "Axes", y: int, feature: Categorical, old: Any, new: Any, safe: list[Any]) -> None:
    """Draw a category's strip, with the categories in their order. Of many, those that bear on the plan are shown."""
    is_fill = feature.is_missing(old)
    wanted = list(dict.fromkeys([new, *([] if is_fill else [old]), *safe, *feature.categories[:_MOST_CATEGORIES]]))
    shown = sorted(wanted[:_MOST_CATEGORIES], key=lambda category: feature.codes.get(category, -1))
    x = dict(zip(shown, (np.arange(len(shown)) + 0.5) / len(shown), strict=True))
    ax.plot(list(x.values()), [y] * len(x), "|", color=_DATA)
    for category, place in x.items():
        name = textwrap.fill(_words(feature, category).strip('"'), 84 // len(shown), max_lines=2, placeholder="…")
        _write(ax, place, y + 0.27, name, _DATA)
        if category in safe:
            ax.fill_between([place - 0.03, place + 0.03], y - 0.13, y + 0.13, **_RANGE)
    text = textwrap.shorten(f"{_words(feature, old)} → {_words(feature, new)}", 80, placeholder="…")
    _move(ax, y, None if is_fill else x[old], x[new], text)


def _move(ax: "Axes", y: int, old: float | None, new: float, text: str) -> None:
    """Draw the move from the old place to the new one, with its caption. A fill has no old place."""
    if old is not None:
        ax.plot([old, new], [y, y], color=_PLAN, linewidth=2.5)
        ax.plot([old], [y], linestyle="", **_OLD)
    ax.plot([new], [y], linestyle="", **_NEW)
    _write(ax, 0, y - 0.27, text, "0.15", "left")


def _write(ax: "Axes", x: float, y: float, text: str, color: str, side: str = "center") -> None:
    # Two dollar signs would otherwise make a formula of the text between them.
    ax.text(x, y, text, color=color, ha=side, va="center", fontsize="small", parse_math=False)


def _words(feature: Feature, value: Any) -> str:
    return words(value_of(feature, value), _unit(feature))


def _unit(feature: Feature) -> str:
    return printable(feature.unit or "")
