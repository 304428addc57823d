"""Rules between features: their conditions, and the parser that builds them."""

from cfsolve.schema.rules.conditions import All, AnyOf, Changed, Condition, Member, Rule, SumComparison, Term, walk
from cfsolve.schema.rules.parser import add_rules

__all__ = ["All", "AnyOf", "Changed", "Condition", "Member", "Rule", "SumComparison", "Term", "add_rules", "walk"]
