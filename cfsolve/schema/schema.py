"""Defines the schema: which columns there are, how each may change, and the rules between them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.schema.arguments import as_items, as_list, is_among, known_names, refusing_other_keywords
from cfsolve.schema.derived import Derived
from cfsolve.schema.derived.data import learn_from_data
from cfsolve.schema.derived.declare import apply_keywords, originals, parse_all, refuse_as_features
from cfsolve.schema.display import as_html, as_plain_text
from cfsolve.schema.draft import Draft
from cfsolve.schema.dtypes import Dtype
from cfsolve.schema.evidence import Evidence
from cfsolve.schema.features import Feature
from cfsolve.schema.file import read_schema, write_schema
from cfsolve.schema.infer import columns_of, infer_features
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

    Build one with `suggest`, `infer` or `load`, then print it and read it: `infer` lets everything change by default.
    A schema is immutable. Iterating over it gives its features, and `schema[name]` gives one of them.

    Attributes
    ----------
    dtypes : dict
        The dtype of each column, in the data's order.
    features : tuple of Feature
        One feature for each column, or for each group of columns that change together.
    rules : tuple of Rule
        The conditions that a changed row must meet.
    derived : tuple of Derived
        The columns that follow the features by a formula. Each has a `name`, a `formula` and its `sources`.
    evidence : tuple of Evidence
        Why `suggest` made each of its choices. It plays no part in comparing schemas, and a loaded one has none.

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
    derived: tuple[Derived, ...] = ()
    evidence: tuple[Evidence, ...] = field(default=(), compare=False)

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
        derived: ByName = None,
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
            feature's weight, or the larger of its two.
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
        derived : dict, optional
            The columns that follow from others, such as `{"dti": "debt / income"}`. Each is a column of the data or
            an output of a pipeline's step. It costs nothing, uses none of `k`, and has no bounds unless they are
            given. Formulas have `+ - * /`, `min`, `max`, `abs`, `sqrt`, `log`, `log1p`, `round(x, digits)` and
            `old(column)`. They are parsed, and never run as code.
        bounds : dict, optional
            The inclusive ends for new values, such as `{"debt": (0, None)}`. The default, and None, is the data's end.
        steps : dict, optional
            New values are multiples of the step, such as `{"income": 100}`. The default is the data's precision.
        weights : dict, optional
            A positive factor on a feature's cost, which is 1 by default. A pair such as `{"income": (1, 3)}` weighs
            a move down and a move up, for a numeric or ordinal feature.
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
        columns = columns_of(data)
        dtypes = {name: column.dtype for name, column in columns.items()}
        formulas, codes = dict(as_items(derived, "derived")), dict(as_items(special, "special"))
        kinds = {"categorical": categorical, "ordinal": ordinal}
        refuse_as_features(formulas, kinds | {"steps": steps, "weights": weights, "fillable": fillable})
        free = {name: column for name, column in columns.items() if name not in formulas}
        free_codes = {name: given for name, given in codes.items() if name in free or name not in columns}
        features = infer_features(free, categorical, ordinal, groups, free_codes)
        settings = {"bounds": bounds, "labels": labels, "units": units}
        learnt = learn_from_data(parse_all(formulas, features, dtypes), features, columns, codes) if formulas else []
        following = apply_keywords(learnt, settings)
        draft = cls(dtypes, features)._draft()
        draft.configure(steps=steps, weights=weights, fillable=fillable, **settings)
        return cls(dtypes, tuple(draft.features), derived=following).restrict(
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
    def suggest(
        cls,
        data: Any,
        wanted: Any,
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
        derived: ByName = None,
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
        """Choose sensible restrictions from the data, and keep the evidence for each.

        Protected attributes, and columns that recode them, are immutable. A number moves in round steps, and only in
        the direction that goes with the wanted outcome where that is clear. Sentinels such as 99999 are special.
        Sums, differences, products and ratios are derived, columns that recode each other are grouped, and orders
        that hold in every row are rules. Print the result and read it, as the data cannot say what a person can do.

        Parameters
        ----------
        data : DataFrame or 2-D array
            The raw columns, as for `infer`.
        wanted : array of bool
            Whether each row had the wanted outcome, in the order of the rows. Labels and predictions both serve.
        immutable, mutable, increase_only, decrease_only : list, optional
            As for `infer`. Every keyword wins over a suggestion, so `increase_only=["age"]` lets age change.
        fillable, categorical, rules : list, optional
            As for `infer`. Suggested rules are added to these.
        ordinal, groups, special, derived, bounds, steps, weights : dict, optional
            As for `infer`.
        max_change, choices, transitions, labels, units : dict, optional
            As for `infer`.

        Returns
        -------
        Schema
            The schema, which prints its `evidence` and saves it as comments.

        Examples
        --------
        >>> X, y = cfsolve.make_loans()
        >>> print(cfsolve.Schema.suggest(X[["sex", "loan"]], y == "approved"))  # doctest: +ELLIPSIS
        Schema of 2 features, of which 1 may change
          feature  kind         may change
          sex      categorical  no, immutable
          loan     numeric      2000 to 40000 in steps of 500; decrease only
        Evidence
          sex: Immutable, as the word 'sex' marks a protected attribute.
          loan: Decrease only, as 77% of rows at 5600 or less ...
        """
        from cfsolve.schema.suggest.run import suggest_keywords  # Nothing else needs it, so it stays out of the import.

        given = {
            "immutable": immutable,
            "mutable": mutable,
            "increase_only": increase_only,
            "decrease_only": decrease_only,
            "fillable": fillable,
            "categorical": categorical,
            "ordinal": ordinal,
            "groups": groups,
            "special": special,
            "derived": derived,
            "bounds": bounds,
            "steps": steps,
            "weights": weights,
            "max_change": max_change,
            "choices": choices,
            "transitions": transitions,
            "rules": rules,
            "labels": labels,
            "units": units,
        }
        keywords, evidence = suggest_keywords(data, wanted, given, cls.infer)
        return replace(cls.infer(data, **keywords), evidence=evidence)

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
        write_schema(path, self.dtypes, self.features, self.rules, self.derived, self.evidence)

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
        keywords: dict[str, Any] = {
            "immutable": immutable,
            "mutable": mutable,
            "increase_only": increase_only,
            "decrease_only": decrease_only,
            "max_change": max_change,
            "choices": choices,
            "transitions": transitions,
        }
        refuse_as_features({each.name: each for each in self.derived}, keywords)
        keywords["bounds"] = bounds
        derived, draft = apply_keywords(self.derived, keywords), self._draft()
        draft.narrow(**keywords)
        all_rules = add_rules(self.rules, as_list(rules, "rules"), (*self.features, *derived), self.dtypes)
        return replace(self, features=tuple(draft.features), rules=all_rules, derived=derived)

    def select(self, columns: Iterable[Hashable]) -> Self:
        """Keep only some columns.

        Parameters
        ----------
        columns : list
            The names of the columns or groups to keep.

        Returns
        -------
        Schema
            The schema of these columns, their groups, and the features that rules and formulas tie them to.

        Examples
        --------
        >>> X, y = cfsolve.make_loans()
        >>> list(cfsolve.Schema.infer(X, rules=["loan <= 10 * income"]).select(["loan"]).dtypes)
        ['income', 'loan']
        """
        # The derived columns are numbered after the features. `needs` has all that it takes to compute each position.
        count = len(self.features)
        positions = self._positions | {each.name: count + d for d, each in enumerate(self.derived)}
        needs = [{position} for position in range(count)]
        for each in self.derived:
            earlier = (positions[column] for column, _ in each.formula.operands)
            needs.append({len(needs)}.union(*(needs[p] if p < len(needs) else {p} for p in earlier)))
        reads = [set().union(*(needs[positions[column]] for column in rule.columns)) for rule in self.rules]
        # A column of the data that is not asked for matters only if its bounds limit its sources.
        ties = reads + [needs[count + d] for d, each in enumerate(self.derived) if each.is_bounded or not each.in_data]
        kept = {positions[name] for name in known_names(columns, positions, "select")}
        while added := set().union(*(tie for tie in ties if tie & kept), *(needs[p] for p in kept)) - kept:
            kept |= added
        dropped = {name for name, position in positions.items() if position not in kept}
        dropped.update(rule.text for rule, read in zip(self.rules, reads, strict=True) if not read <= kept)
        return replace(
            self,
            evidence=tuple(each for each in self.evidence if each.subject not in dropped),
            dtypes={name: dtype for name, dtype in self.dtypes.items() if positions[name] in kept},
            features=tuple(self.features[position] for position in sorted(kept) if position < count),
            derived=tuple(each for each in self.derived if positions[each.name] in kept),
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
        return as_plain_text(self.features, self.rules, self.derived, self.evidence)

    def _repr_html_(self) -> str:
        return as_html(self.features, self.rules, self.derived, self.evidence)

    @cached_property
    def _axes(self) -> tuple[Feature, ...]:
        """Return what each entry of a point stands for: the features, the derived columns, and their originals."""
        return (*self.features, *self.derived, *originals(self.features, self.derived))

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {
            name: position
            for position, feature in enumerate(self.features)
            for name in (feature.name, *feature.columns)
        }

    def _draft(self) -> Draft:
        return Draft(self.features, self._positions, self.dtypes)
