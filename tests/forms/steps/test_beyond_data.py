"""Steps are read rightly at values that the schema's data lacks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from tests.cases import Case, lightgbm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
ORDERS = [["age", "debt"], ["debt", "age"]]


@pytest.mark.parametrize("after", ["passthrough", KBinsDiscretizer(8, encode="ordinal", strategy="uniform")])
def test_a_power_that_passes_float32_before_it_is_scaled_keeps_its_cuts(after):
    training = pd.DataFrame({"year": 2024.0 - np.random.default_rng(0).geometric(0.15, 300).clip(max=30)})
    # Newer versions find such an exponent for these years, where older ones fail to fit them.
    power = PowerTransformer(standardize=False).fit(training - 2000)
    power.lambdas_[:] = 40
    model = make_pipeline(FrozenEstimator(power), StandardScaler(), after, DecisionTreeClassifier())
    model.fit(training, training["year"] > 2020)
    assert power.transform(training).min() > 1e39
    data = training[training["year"] < 2003]
    assert Case(model, data, bounds={"year": (1990, 2024)}).check(data.head(1)).valid.any()


@pytest.mark.parametrize("order", ORDERS)
def test_the_logarithm_of_zero_is_taken_though_box_cox_refuses_zero_in_another_column(order):
    data = pd.DataFrame({"age": np.arange(60.0) % 7 + 1, "debt": np.arange(60.0) % 10})[order]
    steps = make_column_transformer((PowerTransformer("box-cox"), ["age"]), (FunctionTransformer(np.log), ["debt"]))
    model = make_pipeline(steps, lightgbm()).fit(data, data["debt"] < 1)
    assert Case(model, data).check(data.iloc[[3]]).valid_rows()["debt"].iloc[0] == 0


@pytest.mark.parametrize("order", ORDERS)
def test_nan_is_imputed_though_the_gap_of_a_nullable_column_is_refused(order):
    data = pd.DataFrame({"age": pd.array(np.arange(60) % 7), "debt": np.arange(60.0) % 10})[order]
    data["debt"] = data["debt"].replace(0, np.nan)
    steps = make_column_transformer((SimpleImputer(), ["debt", "age"]), ("passthrough", ["debt", "age"]))
    model = make_pipeline(steps, lightgbm()).fit(data, (data["debt"].fillna(9) + data["age"] > 9).astype(int))
    assert Case(model, data, immutable=["debt"]).check(data.head(1)).valid.any()


def test_a_whole_weight_that_can_wrap_a_small_integer_around_is_refused():
    data = pd.DataFrame({"age": np.arange(60) % 10}, dtype="int8")

    def case(weight):
        union = FeatureUnion([("all", "passthrough")], transformer_weights={"all": weight})
        model = make_pipeline(union, DecisionTreeClassifier()).fit(data, data["age"] < 3)
        return Case(model, data, bounds={"age": (5, 100)})

    assert not case(3.0).check(data.iloc[[8]]).valid.any()
    with pytest.raises(cfsolve.CfsolveError, match="overflow the int8 column 'age'"):
        case(3).check(data.iloc[[8]])
