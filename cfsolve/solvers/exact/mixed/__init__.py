"""One branch and bound for any mix of trees, linear terms, networks and curved links.

In a box, each of them yields a gain for every *option*, which is one feature's move to the end of a run of values.
The gains pass through the layers of a `Circuit`, add up, and meet the budget in a Lagrangian knapsack bound.
docs/how-it-works.md has the argument.
"""
