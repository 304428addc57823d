"""`effect` against brute force over every possible row, scored by the model itself."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from tests.cases import JOBS, LEVELS, fit, lightgbm, outcome, wide_data, xgboost

RANDOM = np.random.default_rng(0)
VALUES = {
    "age": range(20, 26),
    "debt": [*range(4), None],
    "visits": [-9, *range(3)],
    "job": [*JOBS, np.nan],
    "savings": LEVELS,
}
DTYPES = {"debt": "Int64", "savings": pd.CategoricalDtype(LEVELS, ordered=True)}
EVERYONE = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES)).astype(DTYPES)
DATA = EVERYONE.sample(400, random_state=0)
SCHEMA = cfsolve.Schema.infer(DATA, special={"visits": [-9]}, immutable=["age"], steps={"age": 2})


def fitted(estimator, n_classes=2, numbers=None):
    numbers = numbers or SimpleImputer(add_indicator=True)
    steps = make_column_transformer((numbers, ["age", "debt", "visits"]), remainder=OneHotEncoder(sparse_output=False))
    return make_pipeline(steps, estimator).fit(DATA, outcome(DATA, 0, n_classes))


def log_odds(model, rows):
    return logit(model.predict_proba(rows)[:, 1].astype(float))


def probability(model, rows):
    return model.predict_proba(rows)[:, 1]


MODELS = {
    "xgboost": (lambda: fitted(xgboost(max_depth=5)), log_odds),
    "missing_natively": (
        lambda: fitted(HistGradientBoostingClassifier(max_iter=6), numbers=StandardScaler()),
        log_odds,
    ),
    "forest": (lambda: fitted(RandomForestClassifier(4, max_depth=7, random_state=0), 3), probability),
    "regressor": (
        lambda: fitted(RandomForestRegressor(3, max_depth=5, random_state=0), None),
        lambda m, r: m.predict(r),
    ),
    "classes": (lambda: fitted(lightgbm(), 3), lambda model, rows: model.predict(rows, raw_score=True)[:, 1]),
    "logistic": (lambda: fitted(LogisticRegression(max_iter=500)), log_odds),
    "curves": (
        lambda: fitted(
            LogisticRegression(max_iter=2000),
            numbers=make_pipeline(
                SimpleImputer(), make_union("passthrough", FunctionTransformer(np.cbrt)), StandardScaler()
            ),
        ),
        log_odds,
    ),
}
CHANGES = {
    ("age",): list(itertools.combinations(range(6), 2)),
    ("debt",): list(itertools.combinations(range(4), 2)),
    ("visits",): list(itertools.combinations(range(1, 4), 2)),
    ("savings",): list(itertools.combinations(range(3), 2)),
    ("job", "cook", "sales"): [(1, 3)],
    ("job", np.nan, "cook"): [(4, 1)],
    ("debt", np.nan, 2): [(4, 2)],
    ("age", 24, 21): [(4, 1)],
}


def true_range(scores, change):
    table = np.moveaxis(scores.reshape([len(each) for each in VALUES.values()]), list(VALUES).index(change[0]), 0)
    moves = np.array([table[after] - table[before] for before, after in CHANGES[change]])
    return moves.min(), moves.max()


@pytest.mark.parametrize("name", MODELS)
def test_it_equals_brute_force(name):
    make, score = MODELS[name]
    model = make()
    explainer, scores = cfsolve.Explainer(model, SCHEMA), score(model, EVERYONE)
    for change in CHANGES:
        found = cfsolve.effect(explainer, *change, target=None if name == "regressor" else 1)
        assert found.proved, (change, found.reason)
        assert (found.low, found.high) == pytest.approx(true_range(scores, change), abs=2e-5), change
        for pair, bound in ((found.lowest, found.low), (found.highest, found.high)):
            assert np.diff(score(model, pair))[0] == pytest.approx(bound, abs=2e-5)
            assert pair.dtypes.equals(DATA.dtypes)
            assert pair.columns[pair.nunique(dropna=False) > 1].tolist() == [change[0]]
            assert len(change) > 1 or pair[change[0]].is_monotonic_increasing


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_numbers_between_the_steps_count(dtype):
    data = pd.DataFrame({"share": [0.0, 0.41, 0.42, 0.43, 1.0] * 2, "flag": [False] * 5 + [True] * 5}).astype(
        {"share": dtype}
    )
    model = DecisionTreeClassifier(random_state=0).fit(data, data.flag & (data.share == dtype(0.42)))
    found = cfsolve.effect(
        cfsolve.Explainer(model, cfsolve.Schema.infer(data, steps={"share": 0.25})), "flag", False, True
    )
    assert (found.low, found.high, found.proved) == (0, 1, True)
    assert model.predict(found.highest).tolist() == [False, True]


def test_missing_values_count_only_where_the_data_had_one(tmp_path):
    data = pd.DataFrame({"debt": [1.0, 2.0, np.nan] * 2, "flag": [0] * 3 + [1] * 3})
    model = DecisionTreeClassifier(random_state=0).fit(data, data.debt.isna() & (data.flag == 1))
    cfsolve.Schema.infer(data).save(tmp_path / "schema.toml")
    assert cfsolve.effect(cfsolve.Explainer(model, cfsolve.Schema.load(tmp_path / "schema.toml")), "flag").high == 1
    assert cfsolve.effect(cfsolve.Explainer(model, data.dropna()), "flag").high == 0


@pytest.fixture(scope="module")
def wide():
    return wide_data(0, n=500).drop(columns=["job", "region"])


def test_a_monotone_model_is_proved_never_to_hurt(wide):
    y = wide.x0 + outcome(wide, 0) > 0.5
    for model in (xgboost(monotone_constraints={"x0": 1}), make_pipeline(StandardScaler(), LogisticRegression())):
        found = cfsolve.effect(cfsolve.Explainer(model.fit(wide, y), wide), "x0")
        assert found.proved
        assert 0 <= found.low < 1e-9 < found.high
        assert "never lowers" in str(found)


def test_the_bounds_hold_when_the_time_runs_out():
    model = MODELS["xgboost"][0]()
    found = cfsolve.effect(cfsolve.Explainer(model, SCHEMA), "age", time_limit=0)
    low, high = true_range(log_odds(model, EVERYONE), ("age",))
    assert not found.proved
    assert -np.inf < found.low <= low <= found.low_found + 1e-5
    assert found.high_found - 1e-5 <= high <= found.high < np.inf
    assert np.diff(log_odds(model, found.highest))[0] == pytest.approx(found.high_found, abs=1e-5)


def test_a_black_box_gets_its_best_pair_and_no_proof():
    model = fitted(KNeighborsClassifier())
    for given in (model, model.predict_proba):
        found = cfsolve.effect(cfsolve.Explainer(given, SCHEMA), "job", "cook", "sales", target=1)
        assert (found.low, found.high, found.proved) == (-1, 1, False)
        assert np.diff(probability(model, found.highest))[0] == pytest.approx(found.high_found)
        assert found.low_found < 0 < found.high_found
        assert "cannot be read" in str(found)


def test_a_step_that_was_run_on_the_grid_proves_nothing_between_its_values(wide):
    steps = make_column_transformer((FunctionTransformer(np.sin), ["x0"]), remainder="passthrough")
    explainer = cfsolve.Explainer(fit(make_pipeline(steps, xgboost()), wide.assign(x0=wide.x1), 0), wide)
    found = cfsolve.effect(explainer, "x0", time_limit=0)
    assert not found.proved
    assert "only on the steps of 'x0'" in found.reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["job"], "has no order"),
        (["jobs"], "not a feature"),
        (["job", "cook"], "both"),
        (["job", "cook", "Sales"], "not a category.*sales"),
        (["age", 21, 22.5], "whole numbers"),
        (["age", 21, np.nan], "whole numbers"),
        (["age", 21, 22, 5], "not one of the model's classes"),
    ],
)
def test_bad_questions_are_refused(arguments, message):
    with pytest.raises(cfsolve.CfsolveError, match=message):
        cfsolve.effect(cfsolve.Explainer(MODELS["logistic"][0](), SCHEMA), *arguments)


def test_derived_columns_follow_their_sources_in_the_pairs():
    data = pd.DataFrame(itertools.product(range(1, 9), range(6)), columns=["income", "debt"]).eval(
        "dti = debt / income"
    )
    model = xgboost().fit(data, data.dti < 0.5)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, derived={"dti": "debt / income"}))
    found = cfsolve.effect(explainer, "income", 2, 7)
    moves = log_odds(model, data[data.income == 7]) - log_odds(model, data[data.income == 2])
    assert found.low <= 0 <= found.high
    assert np.diff(log_odds(model, found.highest))[0] == pytest.approx(moves.max(), abs=1e-5)
    for pair in (found.lowest, found.highest):
        assert pair.dti.tolist() == (pair.debt / pair.income).tolist()
