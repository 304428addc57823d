"""Small unfitted estimators of every family, with every link, behind random steps and inside random wrappers."""

from typing import Any, NamedTuple

import category_encoders
import numpy as np
import statsmodels.api as sm
from catboost import CatBoostClassifier, CatBoostRegressor
from feature_engine import discretisation, outliers
from interpret import glassbox
from lightgbm import LGBMClassifier, LGBMRegressor
from optbinning import BinningProcess, Scorecard
from sklearn import calibration, decomposition, ensemble, linear_model, neighbors, preprocessing, svm, tree
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor


class Estimator(NamedTuple):
    unfitted: Any
    takes_missing: bool = False
    takes_categories: bool = False
    # A matrix product rounds a row differently in each batch, so the oracle cannot judge an exact tie.
    rounds_by_batch: bool = False


class FillByName(TransformerMixin, BaseEstimator):
    """A step as users write them: it does nothing, silently, unless its columns have their names."""

    def fit(self, X, y=None):
        self.medians_ = X.median(numeric_only=True).round()
        return self

    def transform(self, X):
        return X.fillna(self.medians_)


def wave(values):
    return np.sin(3 * values.astype(float))


def stairs(values):
    return np.floor(1.7 * values.astype(float)) % 3


def scorecard(chance, table, classes):
    bins = BinningProcess(list(table.data), categorical_variables=table.others, special_codes=chance.pick(None, [1]))
    options = {"reverse_scorecard": chance.happens(0.5), "intercept_based": chance.happens(0.3)}
    estimator = linear_model.LogisticRegression() if classes else linear_model.LinearRegression()
    return Scorecard(bins, estimator, "min_max", {"min": 300, "max": 850}, rounding=chance.happens(0.5), **options)


def scikit_trees(chance, classes):
    kind = "Classifier" if classes else "Regressor"
    depth, count = chance.pick(1, 3, None), chance.whole(2, 6)
    one = getattr(tree, f"DecisionTree{kind}")(max_depth=depth)
    options = [
        Estimator(one, takes_missing=True),
        Estimator(getattr(ensemble, f"RandomForest{kind}")(count, max_depth=depth), takes_missing=True),
        Estimator(getattr(ensemble, f"ExtraTrees{kind}")(count, max_depth=depth), takes_missing=True),
        Estimator(getattr(ensemble, f"Bagging{kind}")(one, count, max_features=0.8, bootstrap_features=True)),
        Estimator(getattr(ensemble, f"AdaBoost{kind}")(n_estimators=count)),
    ]
    losses = {None: ["squared_error", "huber", "quantile"], 2: ["log_loss", "exponential"]}.get(classes, ["log_loss"])
    boosted = getattr(ensemble, f"GradientBoosting{kind}")(
        loss=chance.pick(*losses), n_estimators=count, learning_rate=0.6
    )
    return chance.pick(*options, Estimator(boosted))


def histograms(chance, classes):
    small = {"max_iter": chance.whole(2, 6), "learning_rate": 0.6, "min_samples_leaf": 4}
    if classes:
        return Estimator(ensemble.HistGradientBoostingClassifier(**small), True, True)
    loss = chance.pick("squared_error", "absolute_error", "poisson", "gamma")
    return Estimator(ensemble.HistGradientBoostingRegressor(loss, **small), True, True)


def xgboost(chance, classes):
    options = {"n_estimators": chance.whole(1, 8), "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
    options |= chance.pick(
        {},
        {"learning_rate": 1, "reg_lambda": 0},
        {"missing": chance.pick(0, 1)},
        {"num_parallel_tree": 2, "subsample": 0.7},
        {"booster": "dart", "rate_drop": 0.3},
        {"max_cat_to_onehot": 1, "min_child_weight": 0},
    )
    if classes:
        objectives = ["binary:logistic", "binary:logitraw", "binary:hinge"] if classes == 2 else ["multi:softmax"]
        return Estimator(XGBClassifier(objective=chance.pick("binary:logistic", *objectives), **options), True, True)
    objective = chance.pick(
        "reg:squarederror", "reg:logistic", "reg:absoluteerror", "count:poisson", "reg:gamma", "reg:tweedie"
    )
    return Estimator(XGBRegressor(objective=objective, **options), True, True)


def lightgbm(chance, classes):
    options = {"n_estimators": chance.whole(1, 8), "num_leaves": 5, "learning_rate": 0.6, "n_jobs": 1, "verbose": -1}
    options |= {"min_child_samples": 4, "min_data_per_group": 4, "min_data_in_bin": 1, "cat_smooth": 1}
    options |= chance.pick(
        {},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        {"sigmoid": 0.7} if classes else {"reg_sqrt": True},
    )
    if classes:
        return Estimator(LGBMClassifier(**options), True, True)
    objective = chance.pick("l2", "l1", "poisson", "gamma", "tweedie", "cross_entropy", "cross_entropy_lambda")
    return Estimator(LGBMRegressor(objective=objective, **options), True, True)


def catboost(chance, classes):
    options = {"iterations": chance.whole(1, 6), "depth": 3, "learning_rate": 0.6, "thread_count": 1, "verbose": 0}
    options |= {"allow_writing_files": False, "nan_mode": chance.pick("Min", "Max")}
    options["grow_policy"] = chance.pick("SymmetricTree", "Depthwise", "Lossguide")
    if classes:
        return Estimator(CatBoostClassifier(**options), takes_missing=True)
    loss = chance.pick("RMSE", "MAE", "Poisson", "Tweedie:variance_power=1.5", "LogLinQuantile")
    return Estimator(CatBoostRegressor(loss_function=loss, **options), takes_missing=True)


def explainable(chance, classes):
    kind = glassbox.ExplainableBoostingClassifier if classes else glassbox.ExplainableBoostingRegressor
    options = {"outer_bags": 1, "max_rounds": chance.whole(1, 8), "learning_rate": 0.4, "n_jobs": 1}
    options |= {"smoothing_rounds": 0, "interaction_smoothing_rounds": 0, "interactions": chance.pick(0, 3)}
    options |= {"max_interaction_bins": chance.pick(4, 64), "missing": chance.pick("separate", "low", "gain")}
    return Estimator(kind(**options), True, True)


def linear(chance, classes):
    classifiers = [
        linear_model.LogisticRegression(C=chance.pick(1e-9, 1, 1e4)),
        linear_model.RidgeClassifier(),
        linear_model.SGDClassifier(chance.pick("hinge", "log_loss", "modified_huber")),
        linear_model.Perceptron(),
        LinearDiscriminantAnalysis(),
        svm.LinearSVC(max_iter=50),
        svm.SVC(kernel="linear", max_iter=200),
    ]
    regressors = [
        linear_model.LinearRegression(),
        linear_model.Lasso(chance.pick(0.01, 10)),
        linear_model.HuberRegressor(),
        linear_model.PoissonRegressor(),
        linear_model.GammaRegressor(),
        linear_model.TweedieRegressor(power=chance.pick(0, 1.5)),
        svm.LinearSVR(max_iter=50),
    ]
    return Estimator(chance.pick(*classifiers if classes else regressors), rounds_by_batch=True)


def black_box(chance, classes):
    kernel = svm.SVC() if classes else svm.SVR()
    nearest = (neighbors.KNeighborsClassifier if classes else neighbors.KNeighborsRegressor)(algorithm="kd_tree")
    return Estimator(chance.pick(kernel, nearest), rounds_by_batch=True)


def network(chance, classes):
    kind = MLPClassifier if classes else MLPRegressor
    layers = chance.pick((3,), (4, 3))
    return Estimator(kind(hidden_layer_sizes=layers, solver="lbfgs", max_iter=15), rounds_by_batch=True)


def blend(chance, classes):
    """Members of any family, some behind a scaler of their own, and some of them blends."""
    kind, members = "Classifier" if classes else "Regressor", []
    for i in range(chance.whole(2, 4)):
        family = blend if chance.happens(0.08) else chance.pick(*MEMBERS)
        member = family(chance, classes).unfitted
        members.append(
            (f"m{i}", make_pipeline(preprocessing.MaxAbsScaler(), member) if chance.happens(0.3) else member)
        )
    weights = chance.pick(None, [chance.pick(1, 2, 0.3) for _ in members])
    vote = getattr(ensemble, f"Voting{kind}")(members, weights=weights)
    final = chance.pick(linear, linear, network)(chance, classes).unfitted
    stack = getattr(ensemble, f"Stacking{kind}")(members, final, cv=2, passthrough=chance.happens(0.3))
    first = members[0][1]
    options = [vote, vote, stack, stack, getattr(ensemble, f"Bagging{kind}")(first, 2, max_features=0.8)]
    if classes:
        can_be_soft = all(hasattr(member, "predict_proba") for _, member in members)
        vote.set_params(voting="soft" if can_be_soft and chance.happens(0.7) else "hard")
        stack.set_params(stack_method=chance.pick("auto", "auto", "predict"))
        options += [OneVsRestClassifier(first), CalibratedClassifierCV(first, method=chance.pick(*CALIBRATIONS), cv=2)]
    else:
        transformers = preprocessing.StandardScaler(), preprocessing.PowerTransformer()
        options += [
            TransformedTargetRegressor(first, func=np.log1p, inverse_func=np.expm1),
            TransformedTargetRegressor(first, transformer=chance.pick(*transformers)),
        ]
    return Estimator(chance.pick(*options), rounds_by_batch=True)


CALIBRATIONS = ["sigmoid", "isotonic", *(["temperature"] if hasattr(calibration, "_TemperatureScaling") else [])]
MEMBERS = [scikit_trees, scikit_trees, histograms, xgboost, xgboost, lightgbm, linear, linear, network]
FAMILIES = [*MEMBERS, catboost, catboost, explainable, network, black_box, blend, blend, blend]


def number_steps(chance, impute):
    steps = [
        preprocessing.StandardScaler(with_mean=chance.happens(0.7)),
        preprocessing.MinMaxScaler(clip=chance.happens(0.5)),
        preprocessing.RobustScaler(),
        preprocessing.MaxAbsScaler(),
        preprocessing.PowerTransformer(),
        preprocessing.QuantileTransformer(n_quantiles=20, output_distribution=chance.pick("uniform", "normal")),
        preprocessing.FunctionTransformer(chance.pick(np.arcsinh, np.cbrt, np.arctan), feature_names_out="one-to-one"),
        preprocessing.FunctionTransformer(chance.pick(wave, stairs), feature_names_out="one-to-one"),
        "passthrough",
    ]
    if not impute:
        return make_pipeline(chance.pick(*steps))
    encode = chance.pick("ordinal", "onehot-dense")
    steps += [preprocessing.KBinsDiscretizer(3, encode=encode, strategy="uniform"), preprocessing.Binarizer()]
    steps += [
        preprocessing.SplineTransformer(3, extrapolation=chance.pick("constant", "linear", "periodic")),
        chance.pick(outliers.Winsorizer("quantiles", "both", 0.1), discretisation.EqualWidthDiscretiser(bins=3)),
        chance.pick(decomposition.PCA(whiten=chance.happens(0.5)), decomposition.TruncatedSVD(1)),
    ]
    imputer = SimpleImputer(strategy=chance.pick("median", "mean", "constant"), add_indicator=chance.happens(0.3))
    return make_pipeline(imputer, chance.pick(*steps), chance.pick("passthrough", preprocessing.StandardScaler()))


def category_step(chance, sparse):
    return chance.pick(
        preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=sparse),
        preprocessing.OneHotEncoder(drop="first", sparse_output=sparse),
        preprocessing.OneHotEncoder(max_categories=2, sparse_output=sparse),
        preprocessing.OrdinalEncoder(),
        preprocessing.TargetEncoder(cv=2),
        getattr(category_encoders, chance.pick("BinaryEncoder", "CountEncoder", "HelmertEncoder", "CatBoostEncoder"))(),
    )


def behind_steps(chance, estimator, table):
    """The estimator, behind whatever it needs for this table and often some more."""
    if isinstance(estimator.unfitted, CatBoostClassifier | CatBoostRegressor) and table.others and chance.happens(0.6):
        return estimator.unfitted.set_params(cat_features=tuple(table.others), max_ctr_complexity=3, model_size_reg=0)
    missing = table.data.isna().any(axis=None)
    categories = [table.data[name].dtype == "category" for name in table.others]
    needs_encoder = categories and not (estimator.takes_categories and all(categories))
    if not needs_encoder and (estimator.takes_missing or not missing) and chance.happens(0.5):
        return estimator.unfitted
    sparse = chance.happens(0.25)
    numbers = number_steps(chance, impute=not estimator.takes_missing or chance.happens(0.3))
    branches = [("numbers", numbers, table.numbers), ("others", category_step(chance, sparse), table.others)]
    weights = {"numbers": chance.pick(-2.0, 0.5)} if chance.happens(0.1) else None
    encoder = ColumnTransformer(branches, sparse_threshold=float(sparse), transformer_weights=weights)
    if not sparse and chance.happens(0.25):
        encoder.set_output(transform=chance.pick("pandas", "pandas", "polars"))
    first = [FillByName()] if chance.happens(0.08) else []
    last = [VarianceThreshold()] if chance.happens(0.08) else []
    return make_pipeline(*first, encoder, *last, estimator.unfitted)


def generalised(chance, table, outcome, classes):
    """A fitted statsmodels formula, with a random term for each column."""
    terms = [
        chance.pick("{}", "{}", "I({}**2)", "np.arcsinh({})", "center({})").format(f"Q({name!r})")
        for name in table.numbers
    ]
    terms += [f"C(Q({name!r}))" for name in table.others]
    link = chance.pick(sm.families.links.Logit, sm.families.links.Probit, sm.families.links.CLogLog)
    family = sm.families.Binomial(link()) if classes else chance.pick(sm.families.Gaussian(), sm.families.Poisson())
    return sm.GLM.from_formula(
        f"outcome ~ {' + '.join(terms)}", table.data.assign(outcome=outcome), family=family
    ).fit()


def fitted_in_wrapper(chance, model, data, outcome, classes):
    wrappers = [lambda: model] * 6 + [
        lambda: FrozenEstimator(model.fit(data, outcome)),
        lambda: GridSearchCV(model, {}, cv=2),
    ]
    if classes:
        method = chance.pick("sigmoid", "isotonic")
        wrappers += [
            lambda: CalibratedClassifierCV(FrozenEstimator(model.fit(data, outcome)), method=method, cv=2),
            lambda: CalibratedClassifierCV(model, method=method, cv=2, ensemble=chance.happens(0.5)),
        ]
    if classes == 2:
        positive = chance.pick(None, *np.unique(outcome).tolist())
        wrappers += [
            lambda: FixedThresholdClassifier(model, threshold=chance.pick("auto", 0.3, 0.5, 0.8), pos_label=positive),
            lambda: TunedThresholdClassifierCV(model, cv=2, thresholds=8),
        ]
    return chance.pick(*wrappers)().fit(data, outcome)
