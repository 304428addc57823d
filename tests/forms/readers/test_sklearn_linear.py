"""scikit-learn's linear models and linear kernels, and what is refused."""

import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import cfsolve
from tests.cases import GROUPS, Case, fit, mixed_data
from tests.forms.readers import checks
from tests.forms.readers.checks import DATA
from tests.forms.reading import forms_of
from tests.oracle import Probability


@pytest.mark.parametrize(
    "estimator",
    [linear_model.LinearRegression(), linear_model.GammaRegressor(), linear_model.TweedieRegressor(power=0)],
    ids=str,
)
def test_links(estimator):
    checks.check_regressor(estimator)


LESS_COMMON = {
    "lasso": linear_model.LassoCV(),
    "matching_pursuit": linear_model.OrthogonalMatchingPursuitCV(),
    "bayesian": linear_model.BayesianRidge(),
    "quantile": linear_model.QuantileRegressor(alpha=0),
    "support_vectors": svm.NuSVR(kernel="linear"),
}


@pytest.mark.parametrize("name", LESS_COMMON)
def test_less_common_regressors(name):
    checks.check_number(fit(LESS_COMMON[name], DATA, 0, None))


@pytest.mark.skipif(not hasattr(linear_model.LogisticRegression(), "multi_class"), reason="gone in scikit-learn 1.8")
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("options", "n_classes"),
    [({"multi_class": "multinomial"}, 2), ({"multi_class": "ovr"}, 3), ({"solver": "liblinear"}, 3)],
    ids=str,
)
def test_the_older_schemes_of_logistic_regression(options, n_classes):
    case = Case(fit(linear_model.LogisticRegression(max_iter=1000, **options), DATA, 0, n_classes), DATA)
    case.check_denied(Probability(1, at_least=0.7) if n_classes == 2 else 1)


@pytest.mark.parametrize("kind", [svm.SVC, svm.NuSVC])
def test_linear_kernel(kind):
    data = mixed_data(0)
    Case(fit(kind(kernel="linear"), data, 0, encoding="onehot"), data, groups=GROUPS).check_denied(1)


@pytest.mark.parametrize("curve", [None, np.cbrt])
def test_a_linear_kernels_rounding_is_bounded_far_beyond_its_support_vectors(curve):
    """A constant column's coefficient cancels to nothing, but the model's own sum over vectors still rounds."""
    data = DATA.assign(constant=0.3)
    model = fit(make_pipeline(FunctionTransformer(curve), svm.SVC(kernel="linear")), data, 0)
    forms, layout = forms_of(model, data)
    far = data.assign(constant=1e36)
    scores, errors = forms.get(layout).scores_and_errors(far.to_numpy(dtype=np.float64))
    misses = np.abs(model.decision_function(far) - scores[:, 0])
    assert misses.max() > 1e-6
    assert (misses <= errors[:, 0]).all()


@pytest.mark.parametrize("backend", ["exact", "auto"])
def test_several_labels_for_a_row_are_refused(backend):
    model = linear_model.RidgeClassifier().fit(DATA, DATA[["age", "debt", "balance"]] > [23, 1, 0])
    with pytest.raises(cfsolve.CfsolveError, match="several"):
        cfsolve.Explainer(model, DATA).explain(DATA.head(1), 1, backend=backend)


REFUSED = {"kernel 'rbf'": (svm.SVC(), 2), "pairs of three or more classes": (svm.SVC(kernel="linear"), 3)}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(cause):
    checks.check_refusal(cause, *REFUSED[cause])
