"""Makes the choices of `Schema.suggest`, each of which leaves alone what the user has set."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.limits import MAX_DERIVED, MAX_RELATED_FEATURES, MAX_RULES
from cfsolve.schema.evidence import Evidence
from cfsolve.schema.features import Direction, Feature, Group, Hint, Numeric, Ordinal
from cfsolve.schema.infer import columns_of
from cfsolve.schema.restrictions import DIRECTION_KEYWORDS
from cfsolve.schema.rules.source import quoted
from cfsolve.schema.suggest.choices import Choices, is_among_names
from cfsolve.schema.suggest.directions import find_directions
from cfsolve.schema.suggest.formulas import find_formulas
from cfsolve.schema.suggest.orders import find_orders
from cfsolve.schema.suggest.protected import why_protected
from cfsolve.schema.suggest.recodings import Recodings, fixes
from cfsolve.schema.suggest.sentinels import find_sentinels
from cfsolve.schema.suggest.steps import round_step
from cfsolve.schema.suggest.survey import Variable, read_wanted, variable_of
from cfsolve.support.arrays import Flags
from cfsolve.support.text import show

# To name a feature under one of these is to say that it may change.
MOVING = ("mutable", "increase_only", "decrease_only", "max_change", "choices", "transitions")
# A derived column takes none of these.
OF_FEATURES = (*MOVING, "immutable", "fillable", "groups", "steps", "weights")

Infer = Callable[..., Any]  # This is `Schema.infer`, which is defined on top of this package.


def suggest_keywords(
    data: Any, wanted: Any, keywords: Mapping[str, Any], infer: Infer
) -> tuple[dict[str, Any], tuple[Evidence, ...]]:
    """Return the user's keywords of `Schema.infer` with the suggested ones, and the evidence for those."""
    choices, columns = Choices(keywords), columns_of(data)
    outcome = read_wanted(wanted, len(next(iter(columns.values()))))
    suggester = _Suggester(choices, columns, infer(data, **choices.given), infer)
    suggester.mark_sentinels()
    suggester.freeze()
    if len(suggester.variables) <= MAX_RELATED_FEATURES:
        suggester.derive()
        suggester.group()
        suggester.order()
    else:
        reason = f"No formulas, groups or orders were looked for, as there are over {MAX_RELATED_FEATURES} features."
        choices.evidence.append(Evidence("derived", None, reason))
    suggester.direct(outcome)
    suggester.round_steps()
    position = {name: at for at, name in enumerate(columns)}
    return choices.keywords, tuple(sorted(choices.evidence, key=lambda each: position.get(each.subject, len(position))))


class _Suggester:
    """This makes the suggestions. Each method makes one kind, for the features that the earlier ones have left."""

    def __init__(self, choices: Choices, columns: Mapping[Hashable, pd.Series], schema: Any, infer: Infer) -> None:
        self._choices, self._columns, self._infer = choices, columns, infer
        self._reads = {each.name: [column for column, _ in each.formula.operands] for each in schema.derived}
        self.variables = [variable_of(feature, columns) for feature in schema if not feature.locked]
        self._frozen = {feature.name for feature in schema if not feature.mutable}
        self._grouped: set[Hashable] = set()

    def mark_sentinels(self) -> None:
        """Make sentinels special codes, so that no later choice takes them for amounts."""
        declared = self._choices.named("special")
        for at, variable in enumerate(self.variables):
            feature = variable.feature
            if isinstance(feature, Numeric) and feature.name not in declared and (codes := find_sentinels(variable)):
                marked = replace(feature, special=tuple(sorted([*feature.special, *codes])))
                rest = self.variables[at] = variable_of(marked, self._columns)
                shown, ends = (
                    [show(feature.grid.precision(value)) for value in values]
                    for values in (codes, rest.distinct[[0, -1]])
                )
                reason = f"Special {', '.join(shown)}, as all other values lie between {ends[0]} and {ends[1]}."
                self._choices.add("special", feature.name, reason, [feature.decimal(code) for code in marked.special])

    def freeze(self) -> None:
        """Fix protected attributes and identifiers, and whatever recodes a protected or an immutable feature."""
        moving, immutable = self._choices.named(*MOVING), self._choices.named("immutable")
        unclaimed = [each for each in self._free() if not is_among_names(each.feature, moving)]
        protected = [each for each in self.variables if is_among_names(each.feature, immutable)]
        for variable in unclaimed:
            if mark := why_protected(variable.feature):
                self._fix(variable, f"{mark} a protected attribute")
                protected.append(variable)
            elif variable.feature.hint is Hint.IDENTIFIER:
                self._fix(variable, "all its values differ, as those of an identifier do")
        recodings = Recodings(unclaimed)
        for source in protected:
            for other in (*recodings.fixed_by(source), *recodings.ordered_by(source)):
                self._fix(other, f"{show(source.name)} fixes its value in every row")
        recodings = Recodings([each for each in protected if why_protected(each.feature)])
        for variable in unclaimed:
            for source in recodings.fixed_by(variable):
                self._fix(variable, f"it fixes the value of {show(source.name)} in every row")

    def derive(self) -> None:
        """Declare as derived the numbers that follow from others by a formula."""
        numbers = [each for each in self.variables if each.is_numeric and len(each.distinct) > 1]
        kept = self._choices.named(*OF_FEATURES) | set(self._choices.keywords.get("immutable", ()))
        derivable = {each.name for each in numbers} - kept
        found = find_formulas(numbers, derivable, self._reads, self._confirm)
        for variable, text, reason in islice(found, MAX_DERIVED - len(self._reads)):
            self._choices.add("derived", variable.name, reason, text)
        derived = self._choices.keywords.get("derived", {})
        self.variables = [each for each in self.variables if each.name not in derived]

    def group(self) -> None:
        """Group the columns that recode each other, under the name of the one with the most values."""
        kept = self._choices.named("groups", "weights", "choices", "transitions", "steps", "fillable")
        kept |= self._choices.named(*self._choices.given) - set(self._columns)  # Dummies would lose that name.
        candidates = [each for each in self._free() if not is_among_names(each.feature, kept)]
        for members in Recodings(candidates).groups(candidates):
            columns = [column for member in members for column in member.feature.columns]
            finest = max(members, key=lambda member: (len(member.distinct), not member.is_numeric))
            if np.isnan(sum(member.values for member in members)).all():
                continue
            others = ", ".join(
                show(member.name) for member in members if member is not finest and fixes(finest, member)
            )
            reason = f"Grouped, as its value fixes that of {others} in every row."
            self._choices.add("groups", finest.name, reason, columns)
            self._grouped.update(columns)

    def order(self) -> None:
        """Add a rule for each number that is at most another in every row."""
        numbers = [each for each in self.variables if each.is_numeric and len(each.distinct) > 1]
        orders = (order for order in find_orders(numbers) if not {order[0].name, order[1].name} <= self._frozen)
        for lesser, greater, reason in islice(orders, MAX_RULES - len(self._choices.given.get("rules", ()))):
            self._choices.add("rules", f"{quoted(lesser.name)} <= {quoted(greater.name)}", reason)

    def direct(self, wanted: Flags) -> None:
        """Let each ordered feature move only towards the wanted outcome, where its trend is clear."""
        kept = self._choices.named("increase_only", "decrease_only", "transitions")
        free = [each for each in self._free() if not is_among_names(each.feature, kept)]
        ordered = [each for each in free if isinstance(each.feature, Numeric | Ordinal)]
        ordered += [variable_of(part, self._columns) for each in free for part in _ordered_members(each.feature)]
        for variable, direction, reason in find_directions(ordered, wanted):
            if direction is Direction.ANY:
                self._choices.evidence.append(Evidence("mutable", variable.name, reason))
            else:
                self._choices.add(DIRECTION_KEYWORDS[direction], variable.name, reason)

    def round_steps(self) -> None:
        """Give each number that may change a round step."""
        kept = self._choices.named("steps") | self._grouped
        for variable in self._free():
            if variable.is_numeric and variable.name not in kept and (found := round_step(variable)):
                self._choices.add("steps", variable.name, found[1], found[0])

    def _free(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.name not in self._frozen]

    def _fix(self, variable: Variable, why: str) -> None:
        if variable.name not in self._frozen:
            self._frozen.add(variable.name)
            self._choices.add("immutable", variable.name, f"Immutable, as {why}.")

    def _confirm(self, name: Hashable, formula: str, operands: Sequence[Hashable]) -> bool:
        """Return whether the schema takes the formula, for which it holds it to every row."""
        names = [*operands, name]
        table = pd.DataFrame({at: self._columns[each].array for at, each in enumerate(names)})
        table.columns = pd.Index(names, tupleize_cols=False)
        special = {each: codes for each, codes in self._choices.keywords.get("special", {}).items() if each in names}
        try:
            self._infer(table, special=special, derived={name: formula})
        except CfsolveError:
            return False
        return True


def _ordered_members(feature: Feature) -> list[Feature]:
    """Return the columns of a group that have an order. A dummy has none."""
    members = feature.members if isinstance(feature, Group) else ()
    return [
        member
        for member in members
        if isinstance(member, Ordinal) or (isinstance(member, Numeric) and not set(member.bounds) <= {0, 1})
    ]
