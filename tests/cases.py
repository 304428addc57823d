"""Seeded data, restrictions and fitted pipelines, small enough for brute force."""

import zlib
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, RobustScaler, StandardScaler

import cfsolve
from tests import oracle

ROUTES = ["exact", "cpsat"]
LEVELS = ["low", "mid", "high"]
JOBS = ["clerk", "cook", "nurse", "sales"]
GROUPS = {"education": ["degree", "years"]}


def seed_of(request):
    """Differs between tests, and stays the same when tests are added."""
    return zlib.crc32(request.node.name.encode()) % 2**16


def numeric_data(seed, n=200):
    """Whole numbers, decimals, a skewed float column of whole numbers, and negative numbers."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 28, n),
            "income": rng.integers(5, 16, n) / 10,
            "debt": np.minimum(rng.geometric(0.45, n) - 1, 4).astype(float),
            "balance": rng.integers(-2, 3, n),
        }
    )


def mixed_data(seed, n=200):
    """All four kinds of feature, given `groups=GROUPS`."""
    rng = np.random.default_rng([seed, 1])
    degree = rng.integers(0, 3, n)
    columns = {
        "job": rng.choice(JOBS, n),
        "savings": pd.Categorical(rng.choice(LEVELS, n), LEVELS, ordered=True),
        "degree": np.array(["none", "school", "college"])[degree],
        "years": np.array([8, 12, 16])[degree],
    }
    return numeric_data(seed, n).drop(columns="balance").assign(**columns)


def wide_data(seed, n=1500, width=12):
    """Too large for brute force: for checking one route against the other."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, width)).round(2)).add_prefix("x")
    return data.assign(visits=rng.poisson(4, n), job=rng.choice(JOBS, n), region=rng.choice(list("NESW"), n))


def with_missing(data, columns, seed, share=0.2):
    rng = np.random.default_rng([seed, 2])
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < share) for name in columns})


def outcome(data, seed, n_classes=2):
    """Balanced labels from a noisy score that is not monotone; the score itself if `n_classes` is None."""
    rng = np.random.default_rng([seed, 3])
    values = pd.get_dummies(data).astype(float).fillna(0).to_numpy()
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
    linear, wavy = rng.normal(size=(2, values.shape[1]))
    score = values @ linear + np.sin(2 * values) @ wavy + rng.normal(size=len(data))
    return score if n_classes is None else pd.qcut(score, n_classes, labels=False)


def native_data(seed, n=300):
    """Category dtypes, one of them ordered and one of numbers, none in sorted order."""
    data = mixed_data(seed, n).drop(columns="degree")
    return data.astype({"job": pd.CategoricalDtype(JOBS[::-1]), "years": pd.CategoricalDtype([12, 16, 8])})


def amount(data, seed):
    """A positive number to predict."""
    score = outcome(data, seed, None)
    return np.exp(score / (2 * score.std()))


def encoder(data, numbers, categories):
    numeric = [name for name in data if data[name].dtype.kind in "iuf"]
    others = [name for name in data if name not in numeric]
    return ColumnTransformer([("categories", categories, others), ("numbers", numbers, numeric)])


# Name -> (transformer of numbers, transformer of the other columns)
ENCODINGS = {
    "onehot": (StandardScaler(), OneHotEncoder(handle_unknown="ignore")),
    "ordinal": (MinMaxScaler(), OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
    "dropped": (RobustScaler(), OneHotEncoder(drop="first", sparse_output=False)),
}


def fit(estimator, data, seed, n_classes=2, encoding=None, labels=None):
    """A fitted copy of the estimator, bare or behind one of ENCODINGS. Without `n_classes` it is a regressor."""
    model = clone(estimator)
    model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
    if encoding:
        model = make_pipeline(encoder(data, *map(clone, ENCODINGS[encoding])), model)
    y = outcome(pd.DataFrame(data), seed, n_classes) if n_classes else amount(pd.DataFrame(data), seed)
    return model.fit(data, y if labels is None else np.array(labels)[y])


def lightgbm(kind="Classifier", **options):
    import lightgbm

    small = {"n_estimators": 8, "num_leaves": 6, "learning_rate": 0.4, "min_child_samples": 5, "min_data_per_group": 5}
    return getattr(lightgbm, f"LGBM{kind}")(**small | {"verbose": -1, "n_jobs": 1, "cat_smooth": 1} | options)


def xgboost(kind="Classifier", **options):
    import xgboost

    return getattr(xgboost, f"XGB{kind}")(**{"n_estimators": 8, "max_depth": 3, "n_jobs": 1} | options)


def catboost(kind="Classifier", **options):
    import catboost

    small = {"iterations": 8, "depth": 3, "learning_rate": 0.5, "thread_count": 1}
    return getattr(catboost, f"CatBoost{kind}")(**small | {"verbose": 0, "allow_writing_files": False} | options)


def restrictions(data, seed):
    """Random keywords for `Schema.infer`, for `numeric_data` or `mixed_data`."""
    rng = np.random.default_rng([seed, 4])
    mixed = "job" in data
    names = [name for name in data if name not in GROUPS["education"]]
    ordered = [str(name) for name in rng.permutation([name for name in names if name != "job"])]
    candidates = {
        "immutable": ordered[:1],
        "increase_only": ordered[1:2],
        "decrease_only": ordered[2:3],
        "bounds": {"age": (int(rng.integers(18, 23)), int(rng.integers(25, 30))), "income": (0.45, 1.32)},
        "steps": {"age": int(rng.integers(1, 4)), "income": float(rng.choice([0.05, 0.2, 0.25]))},
        "weights": {name: float(rng.choice([0.1, 0.5, 1, 3])) for name in names},
        "max_change": {ordered[3]: 1} if ordered[3] != "income" else {"income": "25%"},
    }
    if mixed:
        candidates["choices"] = {"job": JOBS[1:]}
        candidates["transitions"] = {"job": {"clerk": ["cook"], "sales": ["cook", "nurse"]}}
    keywords = {name: value for name, value in candidates.items() if rng.random() < 0.45}
    return keywords | ({"groups": GROUPS} if mixed else {})


def package_target(target):
    if isinstance(target, oracle.Probability):
        ends = {end: value for end, value in target._asdict().items() if end != "label" and value is not None}
        return cfsolve.Probability(target.label, **ends)
    return cfsolve.Between(*target) if isinstance(target, oracle.Between) else target


class Case:
    """One model and schema, put both to the package and to the oracle."""

    def __init__(self, model, data, **keywords):
        self.model, self.data = model, data
        self.oracle = oracle.Oracle(model, data, **keywords)
        self.options = {
            name: keywords.pop(name) for name in {"cost", "plausibility", "classes", "columnwise"} & {*keywords}
        }
        if "rules" in keywords:
            keywords["rules"] = [rule.text for rule in keywords["rules"]]
        if "derived" in keywords:
            keywords["derived"] = {name: each.text for name, each in keywords["derived"].items()}
        self.keywords = keywords

    @cached_property
    def explainer(self):
        return cfsolve.Explainer(self.model, cfsolve.Schema.infer(self.data, **self.keywords), **self.options)

    def denied(self, target, n):
        """The first n rows of the data that miss the target, each a one-row frame."""
        missed = self.data if target is None else self.data[~self.oracle.meets(self.data, target, None)]
        assert len(missed), f"every row meets {target}"
        return [missed.iloc[[i]] for i in range(min(n, len(missed)))]

    def check_denied(self, target=None, caps=(1, 2, None), **options):
        """Check one denied row for each cap."""
        rows = self.denied(target, len(caps))
        return [self.check(row, target, k, **options) for row, k in zip(rows, caps, strict=False)]

    def check(self, row, target=None, k=None, *, routes=ROUTES, minimize="cost", **options):
        """Hold each route to brute force, and return the truth."""
        truth = self.oracle.solve(row, target, k)
        for route in routes:
            try:
                result = self.explainer.explain(
                    row, target=package_target(target), k=k, backend=route, minimize=minimize, **options
                )
                oracle.assert_matches(result, truth, minimize=minimize)
            except Exception as error:
                error.add_note(f"backend={route!r}, {target=}, {k=}, {self.keywords}, {self.options}")
                error.add_note(f"row: {truth.row.to_dict('records')[0]}")
                raise
        return truth
