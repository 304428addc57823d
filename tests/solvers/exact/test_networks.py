"""The mixed search on networks, alone and beside trees, against brute force."""

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, QuantileTransformer, StandardScaler

import cfsolve
from tests import cases
from tests.cases import Case
from tests.oracle import Between, Probability

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SEARCH = {"routes": ["exact"]}


def network(*hidden, kind=MLPClassifier, **options):
    return kind(**{"hidden_layer_sizes": hidden, "max_iter": 25, "learning_rate_init": 0.05} | options)


def check(case, target, caps=(1, 2, 3, None), **options):
    """The search must prove each row by itself."""
    for row, k in zip(case.denied(target, len(caps)), caps, strict=False):
        case.check(row, target, k, **SEARCH, **options)
        assert case.explainer.explain(row, cases.package_target(target), k, **options).solved_by == "search"


@pytest.mark.parametrize("hidden", [(1,), (12,), (8, 6), (5, 5, 5)])
@pytest.mark.parametrize("seed", range(2))
def test_two_classes(hidden, seed):
    data = cases.mixed_data(seed)
    case = Case(cases.fit(network(*hidden), data, seed, encoding="onehot"), data, **cases.restrictions(data, seed))
    for target in (1, None, Probability(0, at_least=0.9), Probability(1, 0.55, 0.6)):
        check(case, target)


@pytest.mark.parametrize("seed", range(2))
def test_several_classes(seed):
    data = cases.mixed_data(seed)
    case = Case(cases.fit(network(10, 6), data, seed, 4, "dropped"), data, groups=cases.GROUPS)
    for target in (0, 2, None):
        check(case, target, minimize="changes" if target else "cost")


@pytest.mark.parametrize("cost", ["range", "mad", "percentile", "certifai"])
@pytest.mark.parametrize("step", [StandardScaler(), PowerTransformer(), QuantileTransformer(n_quantiles=20)])
def test_a_regressor_on_fine_steps(step, cost):
    data = cases.with_missing(cases.numeric_data(3)[["income", "debt"]], [], 3)
    model = cases.fit(make_pipeline(step, network(10, 5, kind=MLPRegressor)), data, 3, None)
    low, high = np.quantile(model.predict(data), [0.8, 0.85]) + 1e-4
    case = Case(model, data, cost=cost, steps={"income": 0.01, "debt": 0.05})
    check(case, Between(low, np.inf), (1, 2))
    check(case, Between(low, high), (1, 2))


def test_float32_and_a_narrow_column():
    data = (
        cases.numeric_data(4)[["income", "debt"]].assign(income=lambda frame: 40 + frame.income / 10).astype("float32")
    )
    model = cases.fit(make_pipeline(StandardScaler(), network(10)), data, 4)
    assert model[-1].coefs_[0].dtype == np.float32
    check(Case(model, data, steps={"income": 0.001, "debt": 0.05}), 1, (1, 2, 2, 2))


@pytest.mark.parametrize("estimator", [network(8), LogisticRegression()])
@pytest.mark.parametrize("seed", range(2))
def test_beside_a_forest_and_a_plausibility_model(estimator, seed):
    data = cases.mixed_data(seed)
    models = [cases.fit(each, data, seed, encoding="onehot") for each in (estimator, RandomForestClassifier(6))]
    detector = cases.fit(IsolationForest(n_estimators=8, contamination=0.3), data, seed, encoding="ordinal")
    keywords = cases.restrictions(data, seed)
    check(Case(models, data, **keywords), 1)
    check(Case(models[0], data, plausibility=detector, **keywords), Probability(1, at_least=0.8))


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_other_activations_are_refused_by_name(activation):
    data = cases.numeric_data(0)
    explainer = cfsolve.Explainer(cases.fit(network(4, activation=activation), data, 0), data)
    with pytest.raises(cfsolve.UnsupportedModelError, match=activation):
        explainer.explain(data.iloc[0], backend="exact")
    assert explainer.explain(data.iloc[0], k=1).solved_by in ("genetic", "enumeration")
