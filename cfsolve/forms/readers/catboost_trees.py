"""CatBoost's trees are rewritten here over its input columns, with a diagram in place of each stored split."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cfsolve.forms.readers.catboost_statistics import TargetStatistics, projection_of, refuse_size
from cfsolve.forms.readers.diagrams import CodeAxis, Diagram, RangeAxis, diagram, grafted
from cfsolve.forms.readers.parsed import Tree
from cfsolve.limits import MAX_STATISTIC_SPLITS
from cfsolve.support.arrays import Floats, Indices

NUMERIC, CATEGORICAL = "float_features", "categorical_features"
Stored = dict[str, Any]  # This is a part of the JSON form.


class Input(NamedTuple):
    """This describes one of the model's input columns."""

    column: int
    name: str
    missing_left: bool


Inputs = dict[str, dict[int, Input]]  # The keys are a kind of feature, and an index among that kind.


class _Outline(NamedTuple):
    """This is a tree as CatBoost stores it. Its arrays are by node, and a right child follows the left one."""

    left: Indices
    splits: list[Stored]
    split_of: Indices  # A leaf has -1.
    values: Floats


def read_trees(
    stored: Stored, features: Inputs, statistics: TargetStatistics, scale: float
) -> tuple[list[Tree], dict[int, Floats]]:
    """Return the trees, and by column the hashes of the categories that they may tell from an unseen one."""
    splits = _StoredSplits(stored["features_info"], features, statistics)
    nested = [_nested(tree) for tree in stored.get("trees", ())]
    oblivious = stored.get("oblivious_trees", ())
    splits.require_few_entries([tree["splits"] or [] for tree in oblivious] + [tree.splits for tree in nested])
    outlines, added = [], 0
    for tree in [*oblivious, *nested]:
        outlines.append(outline := tree if isinstance(tree, _Outline) else _oblivious(tree, splits))
        added += int(np.array([*(splits.size(split) - 1 for split in outline.splits), 0])[outline.split_of].sum())
        if added > MAX_STATISTIC_SPLITS:
            refuse_size(f"stand for at least {added:,} splits on single columns", MAX_STATISTIC_SPLITS)
    trees = [
        grafted(left, left + 1, list(map(splits.diagram, own)), split_of, scale * values)
        for left, own, split_of, values in outlines
    ]
    return trees, {column: np.array(sorted(listed), dtype=np.float64) for column, listed in splits.hashes.items()}


class _StoredSplits:
    """This makes the diagram of each distinct split once."""

    def __init__(self, info: Stored, features: Inputs, statistics: TargetStatistics) -> None:
        self._features, self._statistics = features, statistics
        self._diagrams: dict[int, Diagram] = {}
        self.hashes: dict[int, set[int]] = {}
        # Splits are numbered through the borders of numbers, the one-hot values, and then the borders of statistics.
        first = sum(len(each.get("borders") or ()) for each in info.get(NUMERIC, ()))
        first += sum(len(each.get("values") or ()) for each in info.get(CATEGORICAL, ()))
        self._statistic_of = dict(enumerate((each for each in info.get("ctrs", ()) for _ in each["borders"]), first))

    def require_few_entries(self, splits_by_tree: list[list[Stored]]) -> None:
        used = {split["split_index"] for splits in splits_by_tree for split in splits}
        self._statistics.require_few_entries(self._statistic_of[index] for index in used & self._statistic_of.keys())

    def size(self, split: Stored) -> int:
        return len(self.diagram(split).left)

    def diagram(self, split: Stored) -> Diagram:
        if split["split_index"] not in self._diagrams:
            self._diagrams[split["split_index"]] = self._make(split)
        return self._diagrams[split["split_index"]]

    def _make(self, split: Stored) -> Diagram:
        if split["split_type"] == "FloatFeature":
            return diagram(np.array([0, 1]), [self._ranges(split["float_feature_index"], split["border"])])
        if split["split_type"] == "OneHotFeature":
            return diagram(np.array([1, 0]), [self._codes(split["cat_feature_index"], [split["value"]])])
        statistic = self._statistic_of[split["split_index"]]
        projection, table = projection_of(statistic), self._statistics.truth_table(statistic, split["border"])
        axes: list[RangeAxis | CodeAxis] = [
            *(self._codes(feature, self._statistics.hashes[feature].tolist()) for feature in projection.categories),
            *(self._ranges(feature, border) for feature, border in projection.borders),
            *(self._codes(feature, [value]) for feature, value in projection.one_hot),
        ]
        # A one-hot value has the outcome 1, and the first slot of its axis.
        table = np.flip(table, tuple(range(table.ndim - len(projection.one_hot), table.ndim)))
        # The last axis takes one split however many slots it has, so the longest goes there.
        order = np.argsort(table.shape, kind="stable").tolist()
        return diagram(table.transpose(order), [axes[i] for i in order])

    def _ranges(self, feature: int, border: float) -> RangeAxis:
        column, _, missing_left = self._features[NUMERIC][feature]
        return RangeAxis(column, [float(np.float32(border))], 0 if missing_left else 1)

    def _codes(self, feature: int, hashes: list[int]) -> CodeAxis:
        axis = CodeAxis(self._features[CATEGORICAL][feature].column, [each % 2**32 for each in hashes])
        self.hashes.setdefault(axis.column, set()).update(axis.codes)
        return axis


def _oblivious(stored: Stored, splits: _StoredSplits) -> _Outline:
    """Expand a symmetric tree, which has one split for each level, into a full one.

    Each level is copied twice as often as the one above, so the splits with the largest diagrams go on top.
    """
    # The first split gives the lowest bit of a leaf's number.
    levels = list(reversed(stored["splits"] or ()))
    order = sorted(range(len(levels)), key=lambda level: -splits.size(levels[level]))
    leaves = np.array(stored["leaf_values"], dtype=np.float64).reshape(*[2] * len(levels), -1)
    leaves = leaves.transpose(*order, len(levels)).reshape(2 ** len(levels), -1)
    left, level_of = _full_tree(len(levels))
    return _Outline(
        left, [levels[level] for level in order], level_of, np.concatenate([np.zeros_like(leaves[1:]), leaves])
    )


@cache
def _full_tree(depth: int) -> tuple[Indices, Indices]:
    """Return each node's left child and its level. Both are -1 for a leaf."""
    level = np.repeat([*range(depth), -1], 2 ** np.arange(depth + 1))
    return np.where(level < 0, -1, 2 * np.arange(len(level)) + 1), level


def _nested(root: Stored) -> _Outline:
    """Read a tree that is stored as nested nodes, breadth first."""
    splits: list[Stored] = []
    nodes, first_child, split_of = [root], [], []
    for node in nodes:
        first_child.append(len(nodes) if "split" in node else -1)
        split_of.append(len(splits) if "split" in node else -1)
        if "split" in node:
            splits.append(node["split"])
            nodes += [node["left"], node["right"]]
    left = np.array(first_child)
    leaves = np.array([node["value"] for node in nodes if "split" not in node], dtype=np.float64)
    values = np.zeros((len(nodes), leaves[0].size))
    values[left < 0] = leaves.reshape(len(leaves), -1)
    return _Outline(left, splits, np.array(split_of), values)
