"""Rules between features: their syntax tree, and the parser that builds it."""

from cfsolve.schema.rules.parser import add_rules
from cfsolve.schema.rules.tree import All, AnyOf, Changed, Comparison, Condition, Member, Not, Rule, Term

__all__ = ["All", "AnyOf", "Changed", "Comparison", "Condition", "Member", "Not", "Rule", "Term", "add_rules"]
