"""Projections in front of linear models and networks, and steps that hand on Polars frames, against brute force."""

import numpy as np
import pytest
import sklearn
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer, StandardScaler

from cfsolve.support.compat import release
from tests.cases import Case, outcome
from tests.forms.steps.test_opaque import DATA, GAPS, STRAYS, check_rows, fitted, refusal
from tests.forms.steps.test_steps import NUMBERS, columns

pytestmark = pytest.mark.filterwarnings("ignore")

STEPS = {
    "whitened": [columns(StandardScaler()), PCA(4, whiten=True), StandardScaler()],
    "sparse": [columns(job=OneHotEncoder(), sparse_threshold=1), TruncatedSVD(4, random_state=0)],
    "in_a_branch": [
        columns(make_pipeline(SplineTransformer(3), PCA(3)), transformer_weights={"numbers": 2.5}).set_output(
            transform="pandas"
        )
    ],
    "in_a_union": [columns(), make_union(PCA(2), SelectKBest(k=2))],
}


@pytest.mark.parametrize("kind", ["logistic", "network"])
@pytest.mark.parametrize("name", STEPS)
def test_a_projection_is_folded(name, kind):
    check_rows(
        Case(fitted(kind, DATA, *STEPS[name]), DATA), STRAYS[:2], routes=["exact", "cpsat"][: 1 + (kind == "logistic")]
    )


@pytest.mark.parametrize("kind", ["logistic", "network"])
def test_a_projection_in_float32(kind):
    data = (DATA[NUMBERS] + [1000, 0, 0]).astype(np.float32)
    check_rows(Case(fitted(kind, data, PCA(whiten=True)), data), data.head(3), routes=["exact"])


def test_a_projection_is_refused_before_trees_or_a_curve():
    assert "step PCA cannot be read exactly" in refusal(fitted("forest", DATA, columns(), PCA(2)))
    curved = fitted("logistic", DATA, columns(), TruncatedSVD(2), FunctionTransformer(np.tanh))
    assert "TruncatedSVD cannot be read exactly before FunctionTransformer" in refusal(curved)


@pytest.mark.parametrize("kind", ["forest", "logistic", "xgboost"])
@pytest.mark.parametrize("last", [StandardScaler(), SplineTransformer(3)], ids=["read", "run"])
def test_steps_that_hand_on_polars_frames(last, kind):
    # The ColumnTransformer of scikit-learn 1.6 cannot join the frames of Polars 2.
    has_branches = release(sklearn.__version__) >= (1, 7)
    data, numbers = GAPS if has_branches else GAPS[NUMBERS], make_pipeline(SimpleImputer(), last)
    model = fitted(kind, data, columns(numbers) if has_branches else numbers, SelectKBest(k=6 if has_branches else 3))
    model.set_output(transform="polars").fit(data, outcome(data, 0))
    check_rows(Case(model, data), STRAYS[:2].assign(debt=[np.nan, 2.5])[list(data)])
