"""These steps of other libraries have no reader, but their source shows that they work by row and by column.

An entry says only which columns a step touches, and the cut points that it publishes. Its outputs come from running it.
"""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cfsolve.forms.ir.transforms import Transform
from cfsolve.forms.steps.discrete import filling, numbers_among
from cfsolve.models.libraries import type_name


class Entry(NamedTuple):
    """A step passes on, under their own names, the columns that it has not `touched`. None stands for all."""

    touched: Collection[Hashable] | None
    # By the name of an output, this holds the name of its input and what the step does to that.
    published: Mapping[Hashable, tuple[Hashable, Transform]] = {}


def entry_for(step: Any) -> Entry | None:
    """Return what is known of a step, or None unless it is known to work column by column."""
    describe = _ENTRIES.get(type_name(step))
    return None if describe is None else describe(step)


def input_names(step: Any) -> list[Hashable]:
    """Return the names that a step gives to the columns of an array."""
    return list(step.variable_names if type_name(step)[0] == "optbinning" else getattr(step, "feature_names_in_", ()))


def output_names(step: Any) -> list[Hashable]:
    """Return the names of the columns of the array that a step returns."""
    return list(step.get_support(names=True) if type_name(step)[0] == "optbinning" else step.get_feature_names_out())


def _binning_process(step: Any) -> Entry:
    """Describe optbinning's bins. A piecewise binning is a curve between its splits, and so publishes none."""
    published: dict[Hashable, tuple[Hashable, Transform]] = {}
    for name in step.get_support(names=True).tolist():
        binning = step.get_binned_variable(name)
        library, kind = type_name(binning)
        if library == "optbinning" and kind in _BINNINGS and getattr(binning, "dtype", "numerical") == "numerical":
            codes = binning.special_codes
            groups = codes.values() if isinstance(codes, dict) else [[] if codes is None else codes]
            special = numbers_among(code for group in groups for code in np.ravel(np.array(group, dtype=object)))
            published[name] = name, Transform(breaks=[*binning.splits, *special], flat=True)
    return Entry(None, published)


def _category_encoder(step: Any) -> Entry | None:
    has_own_code = callable(step.handle_unknown) or callable(step.handle_missing)
    return None if has_own_code or getattr(step, "composite_members_", None) else Entry(step.cols)


def _variables(step: Any) -> Entry:
    return Entry(step.variables_)


def _discretiser(step: Any) -> Entry:
    edges = step.binner_dict_.items()
    return Entry(
        step.variables_, {name: (name, Transform(breaks=numbers_among(cuts), flat=True)) for name, cuts in edges}
    )


def _imputer(step: Any) -> Entry:
    return Entry(step.variables_, {name: (name, filling(np.nan, fill)) for name, fill in step.imputer_dict_.items()})


def _indicator(step: Any) -> Entry:
    return Entry((), {f"{name}_na": (name, Transform(flat=True)) for name in step.variables_})


def _wrapper(step: Any) -> Entry | None:
    library, name = type_name(step.transformer_)
    return _variables(step) if library == "sklearn" and name in _WRAPPED else None


_BINNINGS = ("OptimalBinning", "ContinuousOptimalBinning", "MulticlassOptimalBinning")
_CATEGORY_ENCODERS = (
    *("BackwardDifference", "BaseN", "Binary", "CatBoost", "Count", "CountTarget", "GLMM", "Gray", "Helmert"),
    *("JamesStein", "LeaveOneOut", "MEstimate", "OneHot", "Ordinal", "Polynomial", "Quantile", "RankHot", "Sum"),
    *("Target", "WOE"),
)
_FEATURE_ENGINE = (
    *("CountFrequencyEncoder", "DecisionTreeEncoder", "MeanEncoder", "OneHotEncoder", "OrdinalEncoder"),
    *("RareLabelEncoder", "StringSimilarityEncoder", "WoEEncoder", "MatchCategories", "CategoricalImputer"),
    *("DecisionTreeDiscretiser", "ArbitraryOutlierCapper", "Winsorizer", "MeanNormalizationScaler"),
    *("ArcsinTransformer", "ArcSinhTransformer", "BoxCoxTransformer", "LogTransformer", "LogCpTransformer"),
    *("PowerTransformer", "ReciprocalTransformer", "YeoJohnsonTransformer"),
)
_DISCRETISERS = ("Arbitrary", "EqualFrequency", "EqualWidth", "GeometricWidth")
_IMPUTERS = ("ArbitraryNumberImputer", "EndTailImputer", "MeanMedianImputer")
_SELECTORS = (
    *("DropConstantFeatures", "DropCorrelatedFeatures", "DropDuplicateFeatures", "DropFeatures", "MRMR"),
    *("DropHighPSIFeatures", "ProbeFeatureSelection", "RecursiveFeatureAddition", "RecursiveFeatureElimination"),
    *("SelectByInformationValue", "SelectByShuffling", "SelectBySingleFeaturePerformance"),
    *("SelectByTargetMeanPerformance", "SmartCorrelatedSelection"),
)
_WRAPPED = (
    *("Binarizer", "KBinsDiscretizer", "MaxAbsScaler", "MinMaxScaler", "OneHotEncoder", "OrdinalEncoder"),
    *("PowerTransformer", "QuantileTransformer", "RobustScaler", "SimpleImputer", "StandardScaler"),
)
_ENTRIES: dict[tuple[str, str], Callable[[Any], Entry | None]] = {
    ("sklearn", "SplineTransformer"): lambda _: Entry(None),
    ("optbinning", "BinningProcess"): _binning_process,
    ("cfsolve", "ScorecardBins"): lambda step: _binning_process(step.scorecard.binning_process_),
    **{("category_encoders", f"{name}Encoder"): _category_encoder for name in _CATEGORY_ENCODERS},
    **{("feature_engine", name): _variables for name in _FEATURE_ENGINE},
    **{("feature_engine", f"{name}Discretiser"): _discretiser for name in _DISCRETISERS},
    **{("feature_engine", name): _imputer for name in _IMPUTERS},
    **{("feature_engine", name): lambda _: Entry(()) for name in _SELECTORS},
    ("feature_engine", "AddMissingIndicator"): _indicator,
    ("feature_engine", "SklearnTransformerWrapper"): _wrapper,
}
# The user cannot vouch for another step of these libraries, since those are known to mix columns or rows.
PACKAGES = frozenset(package for package, _ in _ENTRIES)
