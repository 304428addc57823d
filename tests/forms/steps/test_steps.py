"""Every kind of pipeline step and of awkward data, against brute force on both exact routes."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import feature_selection as selection
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from xgboost import XGBClassifier

import cfsolve
from tests.cases import JOBS, Case, outcome, seed_of, with_missing

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")]

ESTIMATORS = {
    "forest": RandomForestClassifier(5, max_depth=5, random_state=0),
    "logistic": LogisticRegression(max_iter=1000),
    "xgboost": XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1),
}
NUMBERS = ["age", "income", "debt"]
both_kinds = pytest.mark.parametrize("kind", ["forest", "logistic"])
all_kinds = pytest.mark.parametrize("kind", ESTIMATORS)


@pytest.fixture
def seed(request):
    return seed_of(request)


def loans(seed, n=150):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 28, n),
            "income": rng.integers(1, 16, n) / 10,
            "debt": np.minimum(rng.geometric(0.35, n), 7).astype(float),
            "job": rng.choice([*JOBS, "pilot"], n, p=[0.4, 0.3, 0.2, 0.06, 0.04]),
        }
    )


def columns(numbers="passthrough", job=None, **options):
    job = OneHotEncoder(handle_unknown="ignore", sparse_output=False) if job is None else job
    return ColumnTransformer([("numbers", numbers, NUMBERS), ("job", job, ["job"])], **options)


def fitted(kind, data, seed, *steps, n_classes=2):
    model = make_pipeline(*map(clone, steps), clone(ESTIMATORS[kind]))
    return model.fit(data, outcome(pd.DataFrame(data), seed, n_classes))


def check_rows(case, rows=None):
    rows = case.data.head(2) if rows is None else rows
    truths = [case.check(rows.iloc[[i]], None, k=(2, None, 1)[i % 3]) for i in range(len(rows))]
    assert any(truth.valid.any() for truth in truths)


def quantiles(output="uniform"):
    return QuantileTransformer(n_quantiles=40, output_distribution=output)


def bins(encode, **options):
    return KBinsDiscretizer(4, encode=encode, strategy="uniform", **options)


NUMERIC_STEPS = {
    "robust": RobustScaler(),
    "clipped": MinMaxScaler(clip=True),
    "quantile": quantiles(),
    "normal_quantile": quantiles("normal"),
    "yeo_johnson": PowerTransformer(),
    "box_cox": PowerTransformer("box-cox"),
    "log": make_pipeline(FunctionTransformer(np.log), StandardScaler()),
    "several_curves": make_pipeline(FunctionTransformer(np.sqrt), StandardScaler(), FunctionTransformer(np.tanh)),
    "bins": bins("onehot"),
    "float32_bins": bins("ordinal", dtype=np.float32),
    "binarizer": make_pipeline(StandardScaler(), Binarizer(threshold=0.1)),
    "one_hot_numbers": OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=6),
    "target_numbers": TargetEncoder(),
    "union": FeatureUnion(
        [("log", FunctionTransformer(np.log1p)), ("same", "passthrough"), ("no", "drop"), ("bins", bins("onehot"))],
        transformer_weights={"log": -2.5},
    ),
}


@both_kinds
@pytest.mark.parametrize("name", NUMERIC_STEPS)
def test_numeric_steps(name, kind, seed):
    data = loans(seed)
    case = Case(fitted(kind, data, seed, columns(NUMERIC_STEPS[name])), data, bounds={"age": (18, 29)})
    off_the_grid = data.tail(1).assign(income=0.777, debt=9.0)
    check_rows(case, pd.concat([data.head(1), off_the_grid]))


ENCODERS = {
    "target": TargetEncoder(),
    "ordinal": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, min_frequency=15),
    "infrequent": OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=15, drop="first"),
    "imputed": make_pipeline(
        SimpleImputer(strategy="constant", fill_value="none", add_indicator=True),
        OneHotEncoder(handle_unknown="ignore"),
    ),
}


@both_kinds
@pytest.mark.parametrize("name", ENCODERS)
def test_encoders_with_missing_and_unseen_categories(name, kind, seed):
    data = with_missing(loans(seed), ["job"] if name != "ordinal" else [], seed)
    model = fitted(kind, data, seed, columns(job=ENCODERS[name]), n_classes=3)
    rows = data.head(3).assign(job=pd.array(["judge", None, "diver"], dtype=data["job"].dtype))
    check_rows(Case(model, data, fillable=["job"]), rows)


IMPUTERS = {
    "indicator": SimpleImputer(add_indicator=True),
    "then_log": make_pipeline(SimpleImputer(strategy="median"), FunctionTransformer(np.log1p)),
    "after_power": make_pipeline(PowerTransformer(), SimpleImputer(strategy="constant", fill_value=-3)),
    "separate_indicator": make_union(SimpleImputer(strategy="most_frequent"), MissingIndicator()),
}


@both_kinds
@pytest.mark.parametrize("name", IMPUTERS)
def test_imputers(name, kind, seed):
    data = with_missing(loans(seed), ["income", "debt"], seed)
    case = Case(fitted(kind, data, seed, columns(IMPUTERS[name])), data, fillable=["income"])
    check_rows(case, pd.concat([data[data["income"].isna()].head(1), data[data["debt"].isna()].head(1)]))


@both_kinds
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_sentinel_inside_the_grid(dtype, kind, seed):
    data = loans(seed).astype(dict.fromkeys(NUMBERS, dtype))
    imputer = SimpleImputer(missing_values=0.7, strategy="constant", fill_value=9.0, add_indicator=True)
    case = Case(fitted(kind, data, seed, columns(imputer)), data)
    check_rows(case, pd.concat([data.head(2), data[np.isclose(data["income"], 0.7)].head(1)]))


@both_kinds
@pytest.mark.parametrize("keep", [False, True])
def test_a_column_that_was_empty_in_training(keep, kind, seed):
    data = loans(seed)
    imputer = SimpleImputer(keep_empty_features=keep, add_indicator=True)
    check_rows(Case(fitted(kind, data.assign(income=np.nan), seed, columns(imputer)), data))


@both_kinds
def test_a_missing_value_in_a_column_of_integers(kind, seed):
    data = loans(seed)
    model = fitted(kind, data, seed, columns(make_pipeline(SimpleImputer(), PowerTransformer())))
    check_rows(Case(model, data, fillable=["age"]), data.head(2).assign(age=[np.nan, 22.5]))


SELECTORS = {
    "best": selection.SelectKBest(k=4),
    "model": selection.SelectFromModel(LogisticRegression()),
    "recursive": selection.RFE(LogisticRegression(), n_features_to_select=4),
    "variance": selection.VarianceThreshold(0.1),
}


@pytest.mark.parametrize(("name", "kind"), list(zip(SELECTORS, ["forest", "logistic"] * 2, strict=True)))
def test_selected_columns(name, kind, seed):
    data = loans(seed)
    check_rows(Case(fitted(kind, data, seed, columns(StandardScaler()), SELECTORS[name]), data))


@both_kinds
def test_nested_frozen_and_dropped(kind, seed):
    data = loans(seed)
    inner = ColumnTransformer(
        [("log", FunctionTransformer(np.log), [2]), ("no", "drop", [0])], remainder=MaxAbsScaler()
    )
    frozen = FrozenEstimator(columns(make_pipeline("passthrough", inner), transformer_weights={"job": -2}).fit(data))
    case = Case(fitted(kind, data, seed, frozen, make_pipeline(RobustScaler())), data)
    check_rows(case)
    copy = pickle.loads(pickle.dumps(case.explainer))
    assert copy.explain(data.head(1), backend="cpsat").cost == pytest.approx(case.explainer.explain(data.head(1)).cost)


@both_kinds
@pytest.mark.parametrize("globally", [False, True])
def test_pandas_output(globally, kind, seed):
    data = with_missing(loans(seed), ["debt"], seed)
    first = columns(SimpleImputer(add_indicator=True), verbose_feature_names_out=False)
    second = make_column_transformer((PowerTransformer(), ["debt", "age"]), remainder="passthrough")
    with sklearn.config_context(transform_output="pandas" if globally else "default"):
        steps = [step if globally else step.set_output(transform="pandas") for step in (first, second)]
        check_rows(Case(fitted(kind, data, seed, *steps), data, fillable=["debt"]))


@all_kinds
def test_sparse_output_with_zeros(kind, seed):
    data = loans(seed).assign(debt=lambda frame: frame["debt"] - 3)
    sparse = columns(job=OneHotEncoder(handle_unknown="ignore"), sparse_threshold=1.0)
    model = fitted(kind, data, seed, sparse, StandardScaler(with_mean=False))
    assert model[0].sparse_output_
    check_rows(Case(model, data), pd.concat([data.head(2), data[data["debt"] == 0].head(1)]))


@all_kinds
@pytest.mark.parametrize(
    "dtypes", [["float32"] * 3, ["int8", "float32", "uint8"], ["Int16", "Float64", "int16"]], ids=str
)
def test_narrow_columns(dtypes, kind, seed):
    data = loans(seed).astype(dict(zip(NUMBERS, dtypes, strict=True)))
    numbers = make_union(make_pipeline(FunctionTransformer(np.log1p), StandardScaler()), MinMaxScaler())
    check_rows(Case(fitted(kind, data, seed, columns(numbers)), data))


@both_kinds
def test_a_pipeline_fitted_on_an_array(kind, seed):
    data = with_missing(loans(seed)[NUMBERS], ["debt"], seed).to_numpy()
    steps = make_column_transformer((OneHotEncoder(), [0]), remainder=make_pipeline(SimpleImputer(), quantiles()))
    case = Case(fitted(kind, data, seed, steps), data)
    truths = [case.check(row, None, k=2) for row in data[:2]]
    assert any(truth.valid.any() for truth in truths)


def strict_case(kind, seed, numbers, **keywords):
    """The package's schema allows values on which the model raises; the oracle's leaves them out."""
    data = loans(seed)
    case = Case(fitted(kind, data, seed, columns(numbers, OneHotEncoder())), data, **keywords)
    more = pd.concat([data, data.head(1).assign(job="judge")])
    schema = cfsolve.Schema.infer(more, bounds={"income": (-0.5, 1.5), "debt": (-2, 7)}, **keywords)
    case.explainer = cfsolve.Explainer(case.model, schema)
    return case


@both_kinds
@pytest.mark.parametrize(
    "numbers",
    [PowerTransformer("box-cox"), OneHotEncoder(), make_pipeline(FunctionTransformer(np.log2), StandardScaler())],
    ids=["box_cox", "one_hot", "log"],
)
def test_values_on_which_the_model_raises_are_never_advised(numbers, kind, seed):
    if kind == "forest" and hasattr(numbers, "steps"):
        numbers = make_pipeline(numbers, Binarizer())  # a forest itself would take the NaN
    case = strict_case(kind, seed, numbers)
    check_rows(case, case.data.head(3))
    with pytest.raises(cfsolve.CfsolveError, match="cannot be explained"):
        case.explainer.explain(case.data.head(1).assign(debt=0.0), backend="exact")


def test_an_unknown_number_that_an_encoder_turns_into_nan(seed):
    check_rows(strict_case("logistic", seed, OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)))


@pytest.mark.parametrize("kind", ["forest", "xgboost"])
def test_a_root_of_a_negative_number_is_missing_to_a_model_that_takes_nan(kind):
    data = loans(0).assign(debt=lambda frame: frame["debt"] - 3)
    model = make_pipeline(columns(FunctionTransformer(np.sqrt)), clone(ESTIMATORS[kind])).fit(data, data["debt"] < 0)
    case = Case(model, data)
    row = data[data["debt"] == 2].head(1)
    assert case.check(row, True, k=1).optimum == pytest.approx(3 / 6)
    check_rows(case, data[data["debt"] == -2].head(1))


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (PCA(2), "PCA"),
        (Normalizer(), "Normalizer"),
        (KNNImputer(), "KNNImputer"),
        (PolynomialFeatures(), "PolynomialFeatures"),
        (FunctionTransformer(np.sin), r"FunctionTransformer\(sin\)"),
        (FunctionTransformer(lambda values: values), r"FunctionTransformer\(<lambda>\)"),
        (FunctionTransformer(np.log, kw_args={"dtype": np.float32}), r"FunctionTransformer\(log\)"),
        (type("Custom", (StandardScaler,), {})(), "Custom"),
    ],
)
def test_other_steps_are_refused_by_name(step, name):
    data = loans(0)
    explainer = cfsolve.Explainer(fitted("forest", data, 0, columns(step)), data)
    with pytest.raises(cfsolve.CfsolveError, match=name):
        explainer.explain(data.head(1), backend="exact")


def test_float16_columns_are_refused():
    data = loans(0).astype({"debt": "float16"})
    explainer = cfsolve.Explainer(fitted("logistic", data, 0, columns(StandardScaler())), data)
    with pytest.raises(cfsolve.CfsolveError, match="'debt' is a float16 column"):
        explainer.explain(data.head(1), backend="exact")
