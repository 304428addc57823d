"""The errors that cfsolve raises on purpose, and help for wording them."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class CfsolveError(ValueError):
    """A refusal, whose message names the cause and the remedy. It is a `ValueError`.

    If the model itself raised an exception, that is the `__cause__`.

    Examples
    --------
    >>> try:
    ...     cfsolve.Between()
    ... except cfsolve.CfsolveError as error:
    ...     print(error)
    Between sets no limit. Give low, high or both.
    """


class UnsupportedModelError(CfsolveError):
    """Part of a model cannot be read exactly, so nothing can be proved from its structure.

    It is raised for `backend="exact"` and `backend="cpsat"`. The default backend searches such a model as a black
    box instead.

    Examples
    --------
    >>> X, y = cfsolve.make_loans()
    >>> explainer = cfsolve.Explainer(lambda rows: rows["income"] > 3000, X)
    >>> try:
    ...     explainer.explain(X.iloc[0], backend="exact")
    ... except cfsolve.UnsupportedModelError:
    ...     print("not read")
    not read
    """


def listing(values: Iterable[object], most: int = 12) -> str:
    """The first `most` values with commas between them, and an ellipsis if there are more."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """A sentence that offers the closest known value, or else lists them."""
    values = list(known)
    by_text = {str(value).casefold(): value for value in values}
    close = get_close_matches(str(wrong).casefold(), by_text, n=1)
    return f"Did you mean {by_text[close[0]]!r}?" if close else f"Use one of {listing(values)}."
