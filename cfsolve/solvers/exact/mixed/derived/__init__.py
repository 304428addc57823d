"""Derived columns in the mixed search.

Each is an axis of the form that no plan moves. In a box, interval arithmetic gives its range, and interval slopes bound
how far each option of a source shifts it. What the models gain from that shift is then charged to the option, so the
search bounds and branches on features alone. docs/how-it-works.md has the argument.
"""
