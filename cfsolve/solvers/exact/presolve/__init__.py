"""The presolve finds a row's *reach*: the leaves that it can get to within `k` changes and a cost cutoff.

Both provers start from this. It describes the model correctly for every point within `k` and the cutoff; outside,
leaves may be absent or overlap, because a condition that only such points could break is left out.
"""

from cfsolve.solvers.exact.presolve.arrays import Ensemble, Reach, Walk, allocate
from cfsolve.solvers.exact.presolve.axes import place_row
from cfsolve.solvers.exact.presolve.walk import gather, gather_one

__all__ = ["Ensemble", "Reach", "Walk", "allocate", "gather", "gather_one", "place_row"]
