"""The answers to grade, matched to their rows and turned into points."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.problem.rows import Rows, as_table, many_rows
from cfsolve.results.result import Result, Results
from cfsolve.schema.dtypes import precision_of
from cfsolve.schema.features import Group
from cfsolve.support.arrays import Indices
from cfsolve.support.tables import named_values, to_pandas

FLOAT32_NOISE = 2.0**-23  # This is the relative rounding error of the many tools that work in float32.


@dataclass(frozen=True)
class Candidates:
    """The answers to grade. A row may have any number of them, and they are in the order of the rows."""

    owners: Indices  # Each answer has the position of its row.
    points: Points
    layout: Layout  # This is the rows' layout, extended by whatever else the answers hold.
    as_given: Points | None = None  # These have the answers' own derived values, where the points have the rows'.


def from_results(results: Results, rows: Rows) -> Candidates:
    """Return the answers of cfsolve's own search."""
    owners = np.flatnonzero([result._has_plan for result in results])
    points = rows.points[owners]
    for point, owner in zip(points, owners.tolist(), strict=True):
        result = results[owner]
        assert result._point is not None
        # Only the changes are copied: each chunk of a batch has its own codes for unseen values.
        np.copyto(point, result._point, where=differs(result._own, result._point))
    return Candidates(owners, points, rows.layout)


def from_table(candidates: Any, table: pd.DataFrame, rows: Rows) -> Candidates:
    """Return another tool's answers for `table`, which is `rows` as the user gave them."""
    layout = rows.layout
    answers = _feature_columns(_as_frame(candidates, table, layout), layout)
    owners = _owners(answers.index, table.index)
    order = np.argsort(owners, kind="stable")
    order = order[answers.notna().any(axis=1).to_numpy()[order]]
    owners = owners[order]
    own, given = table.loc[:, layout.columns].to_numpy(dtype=object), answers.to_numpy(dtype=object)[order]
    for column, known in _categories_by_column(layout).items():
        at = layout.position[column]
        given[:, at] = _as_categories(given[:, at], own[owners, at], [*known, *own[:, at]])
    # With the rows first, the unseen values in them keep the codes that they have in `rows`.
    index = table.index.append(table.index[owners])
    both = many_rows(pd.DataFrame(np.concatenate([own, given]), index, layout.columns, dtype=object), layout)
    points, dtypes = both.points[len(table) :], dict(both.layout.dtypes)
    for dtype, features, positions in layout.numeric_blocks:
        if (precision := precision_of(dtype)) is not np.float64:  # In a float32 column, 0.3 means its own 0.3.
            largest = np.finfo(precision).max
            points[:, features] = np.clip(points[:, features], -largest, largest).astype(precision)
            dtypes.update(dict.fromkeys(layout.columns[positions], dtype))
    as_given = None
    if layout.following is not None:
        first = min(layout.following.derived)
        as_given, points = points, np.column_stack([points[:, :first], rows.points[owners, first:]])
    return Candidates(owners, points, Layout(layout.features, dtypes, both.layout.extras), as_given)


def _as_frame(candidates: Any, table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return the answers under their rows' labels. What has no labels is matched by position."""
    if isinstance(candidates, pd.DataFrame):
        return candidates if len(candidates) else pd.DataFrame(columns=layout.columns)
    if isinstance(candidates, Result | Results):
        results = [candidates] if isinstance(candidates, Result) else candidates
        frames = [result.counterfactual for result in results if result.counterfactual is not None]
        return pd.concat(frames) if frames else pd.DataFrame(columns=layout.columns)
    if isinstance(candidates, pd.Series) and candidates.name is not None:
        candidates = [candidates]
    if isinstance(candidates, list | tuple) and all(_is_labelled(answer) for answer in candidates):
        return _by_label([(answer.name, answer) for answer in candidates], layout)
    if isinstance(candidates, Mapping) and not set(layout.columns) & set(candidates):
        return _by_label(list(candidates.items()), layout)
    if isinstance(candidates, Mapping) and all(isinstance(each, pd.Series | Mapping) for each in candidates.values()):
        return pd.DataFrame(candidates)  # Its columns have the rows' labels.
    answers = _as_table(candidates, layout)
    if len(answers) != len(table):
        raise CfsolveError(
            f"There are {len(table)} rows, but an array of {len(answers)} candidates. "
            "Give one line for each row, with NaN for no answer, or a DataFrame with the rows' index labels."
        )
    return answers.set_axis(table.index)


def _is_labelled(answer: Any) -> bool:
    return isinstance(answer, pd.Series) and answer.name is not None


def _by_label(answers: list[tuple[Hashable, Any]], layout: Layout) -> pd.DataFrame:
    """Join the answers for each label, which are one row, a table of them, or None."""
    labelled = [(label, _as_table(each, layout)) for label, each in answers if each is not None]
    lines = [line for _, frame in labelled for line in _feature_columns(frame, layout).to_numpy(dtype=object)]
    index = pd.Index([label for label, frame in labelled for _ in range(len(frame))])
    return pd.DataFrame(lines, index, layout.columns, dtype=object)


def _as_table(answers: Any, layout: Layout) -> pd.DataFrame:
    """Return one named answer or a table of answers as a frame."""
    answers = to_pandas(answers)
    if isinstance(answers, pd.DataFrame):
        return answers
    if (values := named_values(answers)) is not None:
        return pd.DataFrame([list(values.values())], columns=pd.Index(list(values), tupleize_cols=False), dtype=object)
    is_list = isinstance(answers, list | tuple) and not any(isinstance(each, pd.DataFrame) for each in answers)
    if not is_list and not (isinstance(answers, np.ndarray) and answers.ndim == 2):
        raise CfsolveError(
            f"The candidates must be a DataFrame or a 2-D array, not this {type(answers).__name__}. "
            "Give one line for each answer, under the index label of the row that it answers."
        )
    try:
        return as_table(answers, layout)
    except CfsolveError as error:
        raise CfsolveError(f"The candidates cannot be read as rows. {error}") from None


def _feature_columns(answers: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    absent = [column for column in layout.position if column not in answers.columns]
    if absent:
        raise CfsolveError(
            f"The candidates have no column {listing(absent)}. "
            "Give each answer as a whole row, in the model's raw columns, with the unchanged values too."
        )
    wanted = answers.loc[:, layout.columns]
    if wanted.columns.has_duplicates:
        repeated = wanted.columns[wanted.columns.duplicated()].unique()
        raise CfsolveError(f"The candidates have more than one column named {listing(repeated)}. Keep one of each.")
    return wanted


def _owners(labels: pd.Index, index: pd.Index) -> Indices:
    """Return for each answer the position of the row that has its label."""
    if labels.nlevels == index.nlevels + 1:  # `pd.concat({label: answers})` adds such a level.
        labels = labels.droplevel(-1)
    if labels.equals(index) or labels.empty:
        return np.arange(len(labels))
    if index.has_duplicates:
        raise CfsolveError(
            f"Several rows have the index label {listing(index[index.duplicated()].unique().tolist())}, so it is "
            "unclear which one a candidate answers. Give each row a label of its own, and its candidates the same."
        )
    owners = index.to_flat_index().get_indexer(labels.to_flat_index())
    if (owners < 0).any():
        raise CfsolveError(
            f"The candidates have the index label {listing(labels[owners < 0].unique().tolist(), 5)}, but the rows "
            f"have {listing(index.tolist(), 5)}. Label each candidate like the row that it answers, and drop the rest."
        )
    return owners


def _categories_by_column(layout: Layout) -> dict[Hashable, list[Any]]:
    known = {}
    for f, levels in layout.levels.items():
        feature = layout.features[f]
        for part, column in enumerate(feature.columns):
            known[column] = [level[part] for level in levels] if isinstance(feature, Group) else list(levels)
    return known


def _as_categories(values: NDArray[np.object_], own: NDArray[np.object_], known: Iterable[Any]) -> NDArray[np.object_]:
    """Undo what a tool or a file did to the type: "1" or 1.0000001 for 1, 2.0 for "2", None for NaN."""
    categories = dict.fromkeys(category for category in known if not pd.isna(category))
    by_text = {str(category): category for category in categories}
    numbers = {category: number for category in categories if not math.isnan(number := _number(category))}

    def meant(value: Any) -> Any:
        if value in categories:
            return value
        if str(value) in by_text:
            return by_text[str(value)]
        number = _number(value)
        close = [c for c, n in numbers.items() if math.isclose(n, number, rel_tol=FLOAT32_NOISE, abs_tol=FLOAT32_NOISE)]
        return close[0] if len(close) == 1 else value

    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise CfsolveError("The candidates hold a list or another container. Give single values.") from None
    restored = np.fromiter([*map(meant, distinct), np.nan], dtype=object)[codes]  # A missing value's code is -1.
    return np.where(pd.isna(restored) & pd.isna(own), own, restored)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
