"""One seed's model and questions, put both to cfsolve and to the oracle."""

import warnings
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd

import cfsolve
from experiments.fuzz import estimators, exports, tables
from experiments.fuzz.chance import Chance
from tests import oracle
from tests.cases import Case, package_target

QUESTIONS = 5
DERIVED_EVERY = 7  # One seed in so many has derived columns.
LABELS = [[0, 1, 2], [0, 1, 2], ["no", "maybe", "yes"], [7, -1, 3]]


class UnusableModelError(Exception):
    """The library itself cannot fit this combination, or cannot predict on some allowed row."""


@contextmanager
def library_at_work():
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        raise UnusableModelError from error


def draw_case(chance, has_derived):
    classes = chance.pick(2, 2, 2, 3, 3, None, None)
    estimator = chance.pick(*estimators.FAMILIES)(chance, classes)
    table = tables.table(chance, with_categories=chance.happens(0.6), with_missing=chance.happens(0.4))
    if has_derived:
        table = tables.with_derived(chance, table)
    score = tables.scores(chance, table.data)
    if classes is None:
        outcome = 1 / (1 + np.exp(-2 * score))
    else:
        is_xgboost = "xgboost" in repr(estimator.unfitted).lower().replace("xgb", "xgboost")
        outcome = np.array(LABELS[0] if is_xgboost else chance.pick(*LABELS))[pd.qcut(score, classes, labels=False)]
    if classes != 3 and chance.happens(0.05):
        return draw_scorecard(chance, table, score, classes), estimators.Estimator(None, rounds_by_batch=True)
    if classes != 3 and not table.data.isna().any(axis=None) and chance.happens(0.1):
        return draw_formula(chance, table, score, classes), estimators.Estimator(None, rounds_by_batch=True)
    with library_at_work():
        model = estimators.behind_steps(chance, estimator, table)
        model.set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")})
        model = estimators.fitted_in_wrapper(chance, model, table.data, outcome, classes)
    model = exports.perhaps_exported(chance, model)
    return Case(model, table.data, columnwise=chance.happens(0.8), **tables.restrictions(chance, table)), estimator


def draw_scorecard(chance, table, score, classes):
    """The oracle is given the scorecard's points, or its classes, as an ordinary model's."""
    with library_at_work():
        card = estimators.scorecard(chance, table, classes)
        metric = chance.pick(0, "empirical")
        card.fit(table.data, (score > np.median(score)) * 1 if classes else score, None, metric, metric)
    by_class = SimpleNamespace(predict=card.predict, predict_proba=card.predict_proba, classes_=[0, 1])
    model = by_class if classes and chance.happens(0.5) else SimpleNamespace(predict=card.score)
    case = Case(model, table.data, **tables.restrictions(chance, table))
    case.explainer = cfsolve.Explainer(card, cfsolve.Schema.infer(table.data, **case.keywords), **case.options)
    return case


def draw_formula(chance, table, score, classes):
    """The oracle is given a statsmodels mean, or the two classes that it makes, as an ordinary model's."""
    with library_at_work():
        results = estimators.generalised(
            chance, table, (score > np.median(score)) * 1 if classes else score**2, classes
        )

    def mean(rows):
        return results.predict(rows.reset_index(drop=True)).to_numpy()

    model = SimpleNamespace(predict=mean)
    if classes:
        model = SimpleNamespace(predict=lambda rows: (mean(rows) > 0.5) * 1, classes_=[0, 1])
        model.predict_proba = lambda rows: np.column_stack([1 - mean(rows), mean(rows)])
    case = Case(model, table.data, **tables.restrictions(chance, table))
    case.explainer = cfsolve.Explainer(results, cfsolve.Schema.infer(table.data, **case.keywords), **case.options)
    return case


def draw_target(chance, case, estimator):
    """Ends are often the model's own outputs, where every comparison is at its closest."""
    model = case.model
    labels = model.classes_ if len(getattr(model, "classes_", ())) else None  # CatBoost regressors have an empty list.
    columns = None if labels is None else sorted(chance.numpy.choice(len(labels), chance.pick(1, 1, 2), replace=False))
    wanted = None if labels is None else np.asarray(labels)[columns].tolist()
    if labels is not None and (not hasattr(model, "predict_proba") or chance.happens(0.45)):
        return chance.pick(None, wanted[0], wanted if len(labels) > 2 else wanted[0])
    if labels is None:
        outputs = model.predict(case.data)
    else:
        if len(labels) == 2:  # The probabilities of all classes add up to 1, give or take a rounding error.
            columns, wanted = columns[:1], wanted[:1]
        outputs = model.predict_proba(case.data)[:, columns].sum(axis=1)
    ends = chance.numpy.choice(outputs, 2).astype(float)
    if estimator.rounds_by_batch:
        ends = ends * (1 + 1e-3) - 1e-4 * np.pi
    else:
        ends = chance.pick(ends, ends, np.nextafter(ends, np.inf), np.nextafter(ends, -np.inf), ends.round(2))
    if not np.isfinite(ends).all():
        raise UnusableModelError
    low, high = np.sort(ends).tolist()
    if labels is None:
        return oracle.Between(*chance.pick((low, high), (high, np.inf), (-np.inf, low)))
    low, high = np.clip([low, high], 0, 1).tolist()
    return oracle.Probability(wanted, *chance.pick((low, high), (high, None), (None, low)))


def ask(chance, case, estimator, counts):
    row = case.data.iloc[[chance.whole(0, len(case.data) - 1)]]
    k, minimize = chance.pick(1, 2, 2, 3, None), chance.pick("cost", "cost", "cost", "changes")
    with library_at_work():
        target = draw_target(chance, case, estimator)
        truth = case.oracle.solve(row, target, k)
    for backend in ["auto", "cpsat", *(["genetic"] if chance.happens(0.1) else [])]:
        shape, given = tables.as_users_pass_it(chance, row)
        question = {"target": package_target(target), "k": k, "backend": backend, "minimize": minimize}
        try:
            with warnings.catch_warnings(action="ignore"):
                warnings.filterwarnings("error", "Row .* was left unsolved")
                if chance.happens(0.15):
                    batch = pd.concat([row, case.data.head(3)])
                    result = case.explainer.explain_many(batch, n_jobs=1, progress=False, **question)[0]
                else:
                    result = case.explainer.explain(given, **question)
                oracle.assert_matches(result, truth, minimize=minimize, proved=False)
        except Exception as error:
            if backend == "cpsat" and isinstance(error, cfsolve.UnsupportedModelError):
                counts["refused by cpsat"] += 1
                continue
            error.add_note(f"{question}\nrow as {shape}: {row.to_dict('records')[0]}\n{row.dtypes.to_dict()}")
            error.add_note(f"{case.keywords} {case.options}\n{case.model!r}")
            raise
        counts[f"{result.status} by {result.solved_by}"] += 1


def run(seed):
    """Counts of what came back. A result that the oracle contradicts raises, and so does a needless refusal."""
    chance, counts = Chance(seed), Counter()
    try:
        case, estimator = draw_case(chance, seed % DERIVED_EVERY == DERIVED_EVERY - 1)
        for _ in range(QUESTIONS):
            ask(chance, case, estimator, counts)
    except UnusableModelError:
        counts["models that their library cannot fit or call"] += 1
    else:
        counts["models"] += 1
    return counts
