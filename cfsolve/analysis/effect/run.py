"""Defines `effect`, and checks its question."""

from collections.abc import Hashable
from typing import Any

from cfsolve.analysis.effect.result import Effect
from cfsolve.errors import CfsolveError, listing
from cfsolve.explain.explainer import Explainer
from cfsolve.problem.target import Target
from cfsolve.schema import Group, Numeric, Ordinal, Schema
from cfsolve.schema.arguments import require_known


def effect(
    explainer: Explainer,
    feature: Hashable,
    before: Any = None,
    after: Any = None,
    target: Target = None,
    *,
    time_limit: float | None = 60,
) -> Effect:
    """Find the most that one feature alone can change the model's score, for any possible row.

    A possible row has any numbers that its dtypes hold inside the schema's bounds, the schema's categories, and a
    missing value where the data had one. Steps, rules and what is mutable play no part.

    Parameters
    ----------
    explainer : Explainer
        One model and its schema.
    feature : name
        The feature that changes.
    before, after : value, optional
        The values that it changes from and to. Without them, the change is any increase.
    target : class, Probability or Between, optional
        The class whose score is meant. By default it is the second of two. A regressor needs none.
    time_limit : float or None, default 60
        The seconds to spend. Past them the bounds still hold, but may not be attained.

    Returns
    -------
    Effect
        The bounds on the change of the score, and the pairs of rows that come nearest to them. The score is the
        model's own sum: log-odds for boosters and logistic models, and probability for forests. A model that is no
        such sum is searched, and its score is its probability or prediction.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> print(cfsolve.effect(cfsolve.Explainer(model, X), "debt_payments", 200, 900, target="approved"))
    proved: changing debt_payments from 200 to 900 moves the probability of approved by -0.8148 to -0.1309
      feature        lowest      highest
      income         2990        2435
      debt_payments  200 -> 900  200 -> 900
      savings        3400        8551
    That holds for every possible row, so it never raises the score.
    """
    from cfsolve.analysis.effect.solve import deciding_only, effect_of  # It loads the solvers.

    if not isinstance(explainer, Explainer):
        raise CfsolveError(f"effect takes an Explainer, not a {type(explainer).__name__}. Use Explainer(model, data).")
    if (before is None) != (after is None):
        raise CfsolveError("Give both the value before and the value after, or neither for any increase.")
    f = _position(explainer.schema, feature)
    if before is None and not isinstance(explainer.schema.features[f], Numeric | Ordinal):
        categories = getattr(explainer.schema.features[f], "categories", ())
        raise CfsolveError(
            f"{feature!r} has no order, so it cannot increase. "
            f"Give the values before and after, from {listing(categories)}."
        )
    return effect_of(deciding_only(explainer), f, None if before is None else (before, after), target, time_limit)


def _position(schema: Schema, name: Hashable) -> int:
    positions = {feature.name: f for f, feature in enumerate(schema.features)}
    for feature in schema.features:
        if isinstance(feature, Group) and name != feature.name and name in feature.columns:
            raise CfsolveError(
                f"{name!r} changes only with its group. Name the group, {feature.name!r}, and its values."
            )
    if any(name == each.name for each in schema.derived):
        raise CfsolveError(f"{name!r} is derived, so it only follows its sources. Name one of those.")
    require_known(name, positions, "effect")
    if (lock := schema.features[positions[name]].locked) is not None:
        raise CfsolveError(f"{name!r} {lock.reason}, so it has no values to change between. {lock.remedy}")
    return positions[name]
