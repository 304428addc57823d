"""Steps that are read by running them, against brute force on both exact routes."""

import pickle

import category_encoders as encoders
import numpy as np
import pandas as pd
import pytest
from feature_engine import discretisation, encoding, imputation, outliers, selection, transformation, wrappers
from optbinning import BinningProcess
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

import cfsolve
from cfsolve.forms.lowering.tabulation import Tabulation
from tests import oracle
from tests.cases import Case, lightgbm, outcome, with_missing
from tests.forms.steps.own_steps import Assign, bands, features, wave
from tests.forms.steps.test_steps import ESTIMATORS, NUMBERS, columns, loans

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

DATA = loans(0)
GAPS = with_missing(DATA, ["debt", "job"], 0)
# These values are off the grid, beyond the data, or both.
STRAYS = DATA.head(3).assign(income=[0.437, 2.3, 0.451], debt=[2.5, 4.49, 11.0])
KINDS = ESTIMATORS | {"network": MLPClassifier((4,), solver="lbfgs", max_iter=30, random_state=0)}
both_kinds = pytest.mark.parametrize("kind", ["forest", "logistic"])


def fitted(kind, data, *steps):
    return make_pipeline(*map(clone, steps), clone(KINDS.get(kind, kind))).fit(data, outcome(data, 0))


def check_rows(case, rows, **options):
    truths = [case.check(rows.iloc[[i]], None, k=(2, 1)[i % 2], **options) for i in range(len(rows))]
    assert any(truth.valid.any() for truth in truths)


def refusal(model, data=DATA, **options):
    with pytest.raises(cfsolve.UnsupportedModelError) as caught:
        cfsolve.Explainer(model, data, **options).explain(DATA.iloc[0], backend="exact")
    return str(caught.value)


def on_income(step):
    parts = [("income", step, ["income"]), ("job", OneHotEncoder(handle_unknown="ignore"), ["job"])]
    return ColumnTransformer(parts, remainder="passthrough", sparse_threshold=0)


LISTED = {
    "splines": [columns(make_pipeline(StandardScaler(), SplineTransformer(4, extrapolation="periodic")))],
    "binning": [BinningProcess(list(DATA), categorical_variables=["job"], special_codes=[3.0])],
    "encoders": [encoders.BinaryEncoder(cols=["job"]), encoders.TargetEncoder(cols=["age"]), StandardScaler()],
    "feature_engine": [
        outliers.Winsorizer("quantiles", "both", 0.1, add_indicators=True, variables=["income"]),
        transformation.LogTransformer(["debt"]),
        discretisation.EqualWidthDiscretiser(["age"], 3, return_object=True),
        encoding.RareLabelEncoder(0.1, 2),
        encoding.WoEEncoder(fill_value=0.1),
        selection.DropConstantFeatures(),
        wrappers.SklearnTransformerWrapper(StandardScaler(), ["job"]),
    ],
    "single_column": [on_income(make_pipeline(FunctionTransformer(wave), PolynomialFeatures(2)))],
}


@both_kinds
@pytest.mark.parametrize("name", LISTED)
def test_steps_that_need_no_statement(name, kind):
    case = Case(fitted(kind, DATA, *LISTED[name]), DATA)
    check_rows(case, STRAYS)
    assert "columnwise" not in str(case.explainer.explain(DATA.iloc[0]))


@pytest.mark.parametrize("kind", KINDS)
def test_own_steps_with_gaps_special_codes_and_unseen_values(kind):
    data = GAPS.assign(income=GAPS["income"].mask(GAPS.index % 9 == 0, -9.05))
    model = fitted(kind, data, features(), StandardScaler())
    case = Case(model, data, columnwise=True, special={"income": [-9.05]}, fillable=["debt", "income"])
    odd = DATA.head(3).assign(job=["astronaut", np.nan, "pilot"], debt=[np.nan, 1, 2], income=[0.5, 0.7, -9.05])
    check_rows(case, pd.concat([STRAYS, odd]), **({"routes": ["exact"]} if kind == "network" else {}))


@both_kinds
def test_own_bins_of_text_before_an_encoder_in_a_weighted_union(kind):
    binned = make_pipeline(FunctionTransformer(bands), OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    steps = columns(make_union(binned, StandardScaler()), transformer_weights={"numbers": -2.0})
    check_rows(Case(fitted(kind, DATA, steps), DATA, columnwise=True), STRAYS)


@both_kinds
def test_a_value_between_two_steps_that_acts_like_neither(kind):
    """Every grid value gives 0, so only running the step on the row shows that it differs."""
    data = DATA.assign(debt=DATA["debt"] + 0.5 * (DATA.index % 2))
    model = make_pipeline(features(half=lambda frame: frame["debt"] % 1), clone(KINDS[kind]))
    model.fit(data, (data["debt"] == 2.5) | (data["debt"] == 1.5) | (data["age"] > 26))
    case = Case(model, data, columnwise=True, steps={"debt": 1})
    rows = data[data["debt"] == 1.5].head(2)
    check_rows(case, rows)
    together = case.explainer.explain_many(data.head(12), k=2)
    for i, result in enumerate(together):
        oracle.assert_matches(result, case.oracle.solve(data.iloc[[i]], None, 2))


@both_kinds
def test_an_output_that_only_an_unseen_value_moves(kind):
    seen = DATA[DATA["job"] != "chef"]
    data = DATA.assign(job=DATA["job"].mask(DATA.index % 3 == 0, "chef"))
    model = make_pipeline(Assign({"chef": lambda frame: frame["job"] == "chef"}), features(), clone(KINDS[kind]))
    model.fit(data, (data["job"] == "chef") & (data["age"] > 21))
    check_rows(Case(model, seen, columnwise=True), data[data["job"] == "chef"].head(3))


def test_an_output_that_one_grid_value_moves():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(0, 900, 300), "b": rng.integers(0, 5, 300)})
    train = data.assign(a=data["a"].mask(data.index % 2 == 0, 617))
    model = make_pipeline(Assign({"a": lambda frame: frame["a"] == 617}), clone(KINDS["logistic"]))
    case = Case(model.fit(train, train["a"] == 617), data, columnwise=True)
    assert case.explainer.explain(data.iloc[0], True, backend="exact").changes["a"][1] == 617


def test_rows_off_a_coarse_grid_share_one_form(monkeypatch):
    model = fitted("xgboost", DATA, on_income(FunctionTransformer(lambda values: np.log(values + 1))))
    case = Case(model, DATA, steps={"income": 0.5})
    forms = case.explainer._solvers.exact._forms
    check_rows(case, DATA.head(4))
    runs = []
    real = Tabulation.run
    monkeypatch.setattr(Tabulation, "run", lambda table, entries: runs.append(len(entries)) or real(table, entries))
    case.explainer.explain(DATA.iloc[[5]].assign(income=0.777))
    assert sum(runs) == 1
    assert not forms._default._by_isolated._values


@both_kinds
def test_lifted_bounds_restrictions_and_safe_ranges(kind):
    model = fitted(kind, DATA, features())
    narrow = Case(model, DATA, columnwise=True, bounds={"income": (0.7, 0.8)}, mutable=["income"])
    wide = Case(model, DATA, columnwise=True, mutable=["income"])
    freed = 0
    for row in (DATA.iloc[[i]] for i in np.argsort(model.predict_proba(DATA).max(axis=1))[:10]):
        inside, anywhere = narrow.oracle.solve(row, None, 1), wide.oracle.solve(row, None, 1)
        oracle.assert_matches(wide.explainer.restrict(bounds={"income": (0.7, 0.8)}).explain(row, k=1), inside)
        if anywhere.valid.any():
            result = wide.explainer.explain(row)
            low, high = wide.explainer.safe_ranges(result)["income"]
            tried = pd.concat(
                [row.assign(income=tenths / 10) for tenths in range(round(10 * low), round(10 * high) + 1)]
            )
            assert (model.predict(tried) != model.predict(row)).all()
            if not inside.valid.any():
                freed += cfsolve.Restriction("bounds", "income") in narrow.explainer.diagnose(row).blocking
    assert freed


def test_imputers_and_indicators_of_feature_engine():
    steps = imputation.AddMissingIndicator(), imputation.MeanMedianImputer(), imputation.CategoricalImputer()
    case = Case(fitted("logistic", GAPS, *steps, encoding.OneHotEncoder()), GAPS, fillable=["debt"])
    check_rows(case, pd.concat([GAPS[GAPS["debt"].isna()].head(2), GAPS[GAPS["job"].isna()].head(1)]))


def test_a_long_smooth_grid_is_merged_and_still_proved():
    data = DATA.assign(income=DATA["income"] + np.random.default_rng(0).integers(0, 1000, len(DATA)) / 10_000)
    case = Case(fitted("logistic", data, on_income(SplineTransformer())), data, steps={"income": 0.0001})
    for i in range(3):
        case.check(data.iloc[[i]], None, 1)
    assert len(case.explainer._solvers.exact._forms._default.plain.terms.cells.upper) < 5000


def test_a_long_grid_goes_past_steps_that_touch_only_other_columns():
    steps = transformation.LogTransformer(["income"]), encoding.OneHotEncoder(), StandardScaler()
    case = Case(fitted("xgboost", DATA, *steps), DATA, steps={"income": 0.0001})
    assert any(case.check(DATA.iloc[[i]], None, 1).valid.any() for i in range(3))


def test_categories_that_an_own_step_makes_for_a_booster():
    step = Assign({"job": lambda frame: frame["job"].astype("category")})
    check_rows(Case(fitted(lightgbm(), DATA, step), DATA, columnwise=True), DATA.head(2))


def test_an_own_step_falls_back_with_what_to_pass():
    assert "seems to depend on one column; if that is so, pass columnwise=True" in refusal(
        fitted("forest", DATA, features())
    )


def test_a_step_that_mixes_columns_is_refused_with_both():
    model = fitted("forest", DATA, features(ratio=lambda frame: frame["debt"] / frame["age"]))
    assert "its output 'ratio' depends on both 'age' and 'debt'" in refusal(model)
    with pytest.raises(cfsolve.CfsolveError, match=r"columnwise=True does not hold.*Assign.*both 'age' and 'debt'"):
        cfsolve.Explainer(model, DATA, columnwise=True)


@pytest.mark.parametrize(
    "step", [Normalizer(), encoders.HashingEncoder(cols=NUMBERS, max_process=1)], ids=["norm", "hash"]
)
def test_the_statement_does_not_cover_a_library_step(step):
    assert type(step).__name__ in refusal(fitted("forest", DATA, columns(step)), columnwise=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda values: values - values.mean(),
        lambda values: values.rank(),
        lambda values: values.fillna(values.median()),
        lambda values: values.mask(values > values.mean() + 4 * values.std(), 0),
        lambda values: values + (np.random.default_rng().random(values.shape) < 0.2),
        lambda values: values.astype("category").apply(lambda column: column.cat.codes),
    ],
    ids=["mean", "rank", "fill", "outliers", "random", "codes"],
)
def test_a_step_that_looks_at_other_rows_is_refused(function):
    assert "depends on the other rows" in refusal(fitted("xgboost", DATA, on_income(FunctionTransformer(function))))


@both_kinds
def test_a_long_or_rough_grid_is_refused_with_the_remedy(kind):
    model = fitted(kind, DATA, on_income(FunctionTransformer(lambda values: np.sin(1e7 * values**2))))
    for step, cause in ((1e-7, "all 14,000,001 values of 'income'"), (1e-5, "jumps or turns too often")):
        message = refusal(model, cfsolve.Schema.infer(DATA, steps={"income": step}))
        assert cause in message
        assert "coarser step" in message


def test_published_cut_points_need_no_grid():
    model = fitted("logistic", DATA, *LISTED["binning"])
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(DATA, steps={"income": 1e-9}))
    assert explainer.explain(DATA.iloc[0], backend="exact").is_proved


def test_results_records_and_audits_state_the_assumption(tmp_path):
    model = fitted("logistic", DATA, features())
    explainer = pickle.loads(pickle.dumps(cfsolve.Explainer(model, DATA, columnwise=True)))
    results = explainer.explain_many(pd.concat([DATA.head(4), STRAYS], ignore_index=True), k=2)
    assert all(result.is_proved and "columnwise=True" in str(result) for result in results)
    assert "columnwise" not in str(explainer.explain(DATA.iloc[0], backend="genetic"))
    results.save(tmp_path / "record.jsonl")
    assert "Assign" in (tmp_path / "record.jsonl").read_text().splitlines()[0]
    verification = cfsolve.verify(tmp_path / "record.jsonl", model, prove=True)
    assert verification.ok
    assert verification.n_proved == len(results)
    assert "columnwise=True" in str(verification)
    audit = cfsolve.audit(explainer, DATA.head(40), "job", target=1, k=1)
    assert "columnwise=True" in str(audit)
    audit.to_html(tmp_path / "audit.html")
    assert "columnwise=True" in (tmp_path / "audit.html").read_text()
