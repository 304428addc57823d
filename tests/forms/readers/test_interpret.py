"""Explainable boosting machines, with pairs, missing values and unseen categories."""

import numpy as np
import pytest
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor, merge_ebms

import cfsolve
from tests.cases import Case, fit, mixed_data, numeric_data, with_missing
from tests.forms.readers.checks import middling
from tests.oracle import Probability

pytestmark = pytest.mark.filterwarnings("ignore:Missing values detected", "ignore:.*multiclass", "ignore:.*3.*terms")
DATA = with_missing(mixed_data(0).drop(columns=["degree", "savings"]), ["income", "job"], 0)
SMALL = {"outer_bags": 1, "max_rounds": 15, "smoothing_rounds": 0, "interaction_smoothing_rounds": 0, "n_jobs": 1}
SMALL |= {"learning_rate": 0.3, "interactions": 4, "max_interaction_bins": 6}


def test_two_classes_with_missing_and_unseen_values():
    model = fit(ExplainableBoostingClassifier(**SMALL), DATA, 0, labels=["no", "yes"])
    assert max(map(len, model.term_features_)) == 2
    for scores in model.term_scores_:
        scores[-1] += 0.4  # An unseen value scores 0 unless it is edited, which would hide a wrong slot.
    case = Case(model, DATA, fillable=["income", "job"])
    case.check_denied("yes")
    case.check_denied(Probability("no", at_least=0.8), caps=[2])
    case.check(DATA.head(1).assign(job="pilot", income=np.nan, debt=np.nan), None, 2)
    case.check(DATA[DATA.job.isna()].head(1), None, 2)


def test_several_classes():
    Case(fit(ExplainableBoostingClassifier(**SMALL), DATA, 0, 3), DATA).check_denied(2, caps=[2, None])


@pytest.mark.parametrize("objective", ["rmse", "gamma_deviance"])
def test_regressors(objective):
    model = fit(ExplainableBoostingRegressor(**SMALL, objective=objective), DATA, 0, None)
    Case(model, DATA).check_denied(middling(model.predict(DATA)), caps=[2])


def test_numbers_as_categories_and_a_term_of_three_features():
    types = ["nominal", "continuous", "nominal", "nominal", "continuous"]
    estimator = ExplainableBoostingClassifier(**SMALL | {"interactions": [(0, 1, 3), (2, 4)]}, feature_types=types)
    Case(fit(estimator, DATA, 0), DATA, bounds={"age": (18, 30)}).check_denied(1)


def test_a_pipeline_an_array_and_a_merged_model():
    complete, numbers = DATA.dropna(), numeric_data(0)
    Case(fit(ExplainableBoostingClassifier(**SMALL), complete, 0, encoding="ordinal"), complete).check_denied(
        1, caps=[2]
    )
    on_array = fit(ExplainableBoostingClassifier(**SMALL), numbers.to_numpy(), 0)
    Case(on_array, numbers.set_axis(on_array.feature_names_in_, axis=1)).check_denied(1, caps=[2])
    merged = merge_ebms([fit(ExplainableBoostingClassifier(**SMALL), numbers[seed::2], seed) for seed in (0, 1)])
    Case(merged, numbers).check_denied(1, caps=[2])


def test_an_edited_term_is_noticed():
    model = fit(ExplainableBoostingClassifier(**SMALL), DATA, 0)
    explainer, row = cfsolve.Explainer(model, DATA), DATA[model.predict(DATA) == 0].head(1)
    assert explainer.explain(row, 1, backend="exact").status == "optimal"
    model.term_scores_[0][:] -= 100
    assert explainer.explain(row, 1, backend="exact").status == "infeasible"
