"""Defines the schema: which columns there are, how each may change, and the rules between them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.schema.arguments import as_list, is_among, known_names, refusing_other_keywords
from cfsolve.schema.display import as_html, as_plain_text
from cfsolve.schema.draft import Draft
from cfsolve.schema.dtypes import Dtype
from cfsolve.schema.features import Feature
from cfsolve.schema.file import read_schema, write_schema
from cfsolve.schema.infer import infer_features, read_columns
from cfsolve.schema.rules import Rule, add_rules

RESTRICTIONS = (
    "immutable",
    "mutable",
    "increase_only",
    "decrease_only",
    "bounds",
    "max_change",
    "choices",
    "transitions",
    "rules",
)

Names = Iterable[Hashable] | None
ByName = Mapping[Any, Any] | None
only_restrictions = refusing_other_keywords("{} is not a restriction; other settings go to Schema.infer.")


@dataclass(frozen=True, repr=False)
class Schema:
    """The features of a table, and what may be done to them.

    Build one with `infer` or `load`, then print it and read it: the defaults let everything change. A schema is
    immutable. Iterating over it gives its features, and `schema[name]` gives one of them.

    Attributes
    ----------
    dtypes : dict
        The dtype of each column, in the data's order.
    features : tuple of Feature
        One feature for each column, or for each group of columns that change together.
    rules : tuple of Rule
        The conditions that a changed row must meet.

    Examples
    --------
    >>> X, y = cfsolve.make_loans()
    >>> cfsolve.Schema.infer(X[["age", "guarantor"]], increase_only=["age"])
    Schema of 2 features, of which 2 may change
      feature    kind         may change
      age        numeric      21 to 67 in steps of 1; increase only
      guarantor  categorical  no, yes
    """

    dtypes: dict[Hashable, Dtype] = field(hash=False)
    features: tuple[Feature, ...]
    rules: tuple[Rule, ...] = ()

    @classmethod
    def infer(
        cls,
        data: Any,
        *,
        immutable: Names = None,
        mutable: Names = None,
        increase_only: Names = None,
        decrease_only: Names = None,
        fillable: Names = None,
        categorical: Names = None,
        ordinal: ByName = None,
        groups: ByName = None,
        special: ByName = None,
        bounds: ByName = None,
        steps: ByName = None,
        weights: ByName = None,
        max_change: ByName = None,
        choices: ByName = None,
        transitions: ByName = None,
        rules: Sequence[str] | None = None,
        labels: ByName = None,
        units: ByName = None,
    ) -> Self:
        """Describe the columns of the training data.

        A single name may stand for a list of one. Columns with no values to move to, such as dates and identifiers,
        are locked, and results say so.

        Parameters
        ----------
        data : DataFrame or 2-D array
            The raw columns, before any pipeline step, from pandas, Polars, Arrow or NumPy. An array's columns are
            named 0, 1, 2 and so on.
        immutable : list, optional
            The features that never change, whatever else is set on them.
        mutable : list, optional
            The only features that may change.
        increase_only, decrease_only : list, optional
            The numeric and ordinal features that move only one way.
        fillable : list, optional
            The features whose missing values and special codes may be filled. A fill is one change, and costs the
            feature's weight.
        categorical : list, optional
            The columns whose values are unordered categories, even if they are numbers.
        ordinal : dict, optional
            The levels of ordered columns from lowest to highest, such as `{"savings": ["low", "high"]}`.
        groups : dict, optional
            Columns that change together, to a combination seen in the data, such as
            `{"education": ["degree", "years"]}`. The output of `get_dummies` is grouped by default.
        special : dict, optional
            The codes that stand for no value, such as `{"inquiries": [-7, -8, -9]}`. Nothing moves to one, and
            leaving one is a fill. By default, they are a few negative numbers that stand apart from a count or
            amount. An empty list says that a column has none.
        bounds : dict, optional
            The inclusive ends for new values, such as `{"debt": (0, None)}`. The default, and None, is the data's end.
        steps : dict, optional
            New values are multiples of the step, such as `{"income": 100}`. The default is the data's precision.
        weights : dict, optional
            A positive factor on a feature's cost, which is 1 by default.
        max_change : dict, optional
            The farthest move from the row's own value, such as `{"age": 2, "debt": "25%"}`. It counts levels for an
            ordinal feature, and `["25%", 500]` sets both sorts of limit.
        choices : dict, optional
            The only categories to change to, such as `{"job": ["clerk"]}`. A group's are tuples.
        transitions : dict, optional
            Where a category may go, such as `{"job": {"none": ["clerk"]}}`. Unlisted categories are free.
        rules : list of str, optional
            Conditions on the changed row, such as `"debt <= 0.4 * income"` or
            `"if changed(degree) then age >= old(age) + 2"`. They are parsed, and never run as code.
        labels, units : dict, optional
            The wording for printed advice, such as `{"debt": "monthly debt"}` and `{"debt": "EUR"}`.

        Returns
        -------
        Schema
            The features in the order of the columns.

        Examples
        --------
        >>> X, y = cfsolve.make_loans()
        >>> schema = cfsolve.Schema.infer(X, immutable=["age", "sex"], bounds={"loan": (5000, None)})
        >>> schema["sex"].mutable, schema["loan"].bounds
        (False, (5000.0, 40000.0))
        """
        columns = read_columns(data)
        dtypes = {name: column.dtype for name, column in columns.items()}
        draft = cls(dtypes, infer_features(columns, categorical, ordinal, groups, special))._draft()
        draft.configure(steps=steps, bounds=bounds, weights=weights, fillable=fillable, labels=labels, units=units)
        return cls(dtypes, tuple(draft.features)).restrict(
            immutable=immutable,
            mutable=mutable,
            increase_only=increase_only,
            decrease_only=decrease_only,
            max_change=max_change,
            choices=choices,
            transitions=transitions,
            rules=rules,
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a schema file, with the same checks as `infer`.

        Parameters
        ----------
        path : str or path-like
            A TOML file that `save` wrote, in this release or an earlier one. It may have been edited.

        Returns
        -------
        Schema
            The schema in the file.

        Examples
        --------
        >>> X, y = cfsolve.make_loans()
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     cfsolve.Schema.infer(X, immutable=["sex"]).save(path := pathlib.Path(folder, "schema.toml"))
        ...     cfsolve.Schema.load(path)["sex"].mutable
        False
        """
        return cls(*read_schema(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Write an editable TOML file that is enough without the data.

        It holds categories and percentiles, but no values of locked columns.

        Parameters
        ----------
        path : str or path-like
            The file to write. A failed save leaves the old one as it was.

        Examples
        --------
        >>> X, y = cfsolve.make_loans()
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     cfsolve.Schema.infer(X).save(path := pathlib.Path(folder, "schema.toml"))
        ...     path.read_text().count("[[feature]]")
        9
        """
        write_schema(path, self.dtypes, self.features, self.rules)

    @only_restrictions
    def restrict(
        self,
        *,
        immutable: Names = None,
        mutable: Names = None,
        increase_only: Names = None,
        decrease_only: Names = None,
        bounds: ByName = None,
        max_change: ByName = None,
        choices: ByName = None,
        transitions: ByName = None,
        rules: Sequence[str] | None = None,
    ) -> Self:
        """Narrow the schema.

        It never widens: bounds are intersected, and `mutable` frees nothing that was immutable.

        Parameters
        ----------
        immutable : list, optional
            The features that never change, whatever else is set on them.
        mutable : list, optional
            The only features that may change.
        increase_only, decrease_only : list, optional
            The numeric and ordinal features that move only one way.
        bounds : dict, optional
            The inclusive ends for new values, such as `{"debt": (0, None)}`. None leaves an end as it is.
        max_change : dict, optional
            The farthest move from the row's own value, such as `{"age": 2, "debt": "25%"}`. It counts levels for an
            ordinal feature, and `["25%", 500]` sets both sorts of limit.
        choices : dict, optional
            The only categories to change to, such as `{"job": ["clerk"]}`. A group's are tuples.
        transitions : dict, optional
            Where a category may go, such as `{"job": {"none": ["clerk"]}}`. Unlisted categories are free.
        rules : list of str, optional
            Conditions on the changed row, such as `"debt <= 0.4 * income"` or
            `"if changed(degree) then age >= old(age) + 2"`. They are parsed, and never run as code.

        Returns
        -------
        Schema
            A schema that allows only the changes that both this one and the keywords allow.

        Examples
        --------
        >>> X, y = cfsolve.make_loans()
        >>> cfsolve.Schema.infer(X).restrict(bounds={"loan": (5000, 90000)})["loan"].bounds
        (5000.0, 40000.0)
        """
        draft = self._draft()
        draft.narrow(
            immutable=immutable,
            mutable=mutable,
            increase_only=increase_only,
            decrease_only=decrease_only,
            bounds=bounds,
            max_change=max_change,
            choices=choices,
            transitions=transitions,
        )
        all_rules = add_rules(self.rules, as_list(rules, "rules"), self.features, self.dtypes)
        return replace(self, features=tuple(draft.features), rules=all_rules)

    def select(self, columns: Iterable[Hashable]) -> Self:
        """Keep only some columns.

        Parameters
        ----------
        columns : list
            The names of the columns or groups to keep.

        Returns
        -------
        Schema
            The schema of these columns, their groups, and the features that rules tie them to.

        Examples
        --------
        >>> X, y = cfsolve.make_loans()
        >>> list(cfsolve.Schema.infer(X, rules=["loan <= 10 * income"]).select(["loan"]).dtypes)
        ['income', 'loan']
        """
        kept = {self._positions[name] for name in known_names(columns, self._positions, "select")}
        reads = [{self._positions[column] for column in rule.columns} for rule in self.rules]
        while linked := [read for read in reads if read & kept and not read <= kept]:
            kept.update(*linked)
        return replace(
            self,
            dtypes={name: dtype for name, dtype in self.dtypes.items() if self._positions[name] in kept},
            features=tuple(self.features[position] for position in sorted(kept)),
            rules=tuple(rule for rule, read in zip(self.rules, reads, strict=True) if read <= kept),
        )

    def __getitem__(self, name: Hashable) -> Feature:
        """Return the feature of that name, or the group that holds that column."""
        if name not in self:
            raise CfsolveError(f"There is no feature {name!r}. {suggestion(name, self._positions)}")
        return self.features[self._positions[name]]

    def __contains__(self, name: object) -> bool:
        return is_among(name, self._positions)

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.features)

    def __repr__(self) -> str:
        return as_plain_text(self.features, self.rules)

    def _repr_html_(self) -> str:
        return as_html(self.features, self.rules)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {
            name: position
            for position, feature in enumerate(self.features)
            for name in (feature.name, *feature.columns)
        }

    def _draft(self) -> Draft:
        return Draft(self.features, self._positions, self.dtypes)
