"""The types that a skops file may hold, besides those that skops itself trusts."""

from importlib import import_module

from sklearn.base import BaseEstimator

# Names, not prefixes: a library's modules also hold functions that read files, download or run code.
_PARTS = {
    "builtins": "object",
    "catboost.core": "CatBoost CatBoostClassifier CatBoostRegressor",
    "collections": "OrderedDict defaultdict",
    "functools": "partial",
    "lightgbm.basic": "Booster",
    "numpy": "dtype number",
    "pandas._libs.interval": "Interval",
    "scipy.interpolate._bsplines": "BSpline _BSpline",
    "scipy.stats._continuous_distns": "expon_gen norm_gen reciprocal_gen uniform_gen",
    "scipy.stats._discrete_distns": "randint_gen",
    "scipy.stats._distn_infrastructure": "rv_continuous_frozen rv_discrete_frozen",
    "sklearn._loss.loss": "HalfTweedieLoss HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score "
    "log_loss matthews_corrcoef precision_score recall_score",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score root_mean_squared_error",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "GroupKFold KFold RepeatedKFold RepeatedStratifiedKFold ShuffleSplit "
    "StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    "xgboost.core": "Booster",
}
_ESTIMATOR_LIBRARIES = ("imblearn", "lightgbm", "sklearn", "xgboost")


def is_trusted(qualified_name: str) -> bool:
    module, _, name = qualified_name.rpartition(".")
    if name in _PARTS.get(module, "").split():
        return True
    parts = module.split(".")
    if parts[0] not in _ESTIMATOR_LIBRARIES or any(part.startswith(("__", "test", "conftest")) for part in parts):
        return False
    found = getattr(import_module(module), name, None)
    return isinstance(found, type) and issubclass(found, BaseEstimator) and found.__module__ == module
