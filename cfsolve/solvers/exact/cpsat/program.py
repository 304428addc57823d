"""A CP-SAT model written straight into its proto, which is several times faster than through expressions.

A literal is a variable's index, or `~index` for its negation. Python's integers never overflow on the way.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from ortools.sat.python import cp_model

from cfsolve.solvers.backend import Clock

Sum = Mapping[int, int]  # coefficients by variable
LARGEST_SUM = 2**52
_UNBOUNDED = 2**62


class SolverResponse(NamedTuple):
    values: list[int] | None  # the best solution found
    bound: float  # on the objective; infinite if there is no solution
    finished: bool


class Program:
    def __init__(self) -> None:
        self._model = cp_model.CpModel()
        self._proto = self._model.proto
        self._variables, self._constraints = self._proto.variables, self._proto.constraints
        self.upper: list[int] = []  # by variable; every lower bound is 0
        self.true = self.variable()
        self.clause([self.true])

    def variable(self, upper: int = 1) -> int:
        self._variables.add().domain.extend((0, upper))
        self.upper.append(upper)
        return len(self.upper) - 1

    def clause(self, literals: Iterable[int]) -> None:
        self._constraints.add().bool_or.literals.extend(list(literals))

    def at_most_one(self, literals: Sequence[int]) -> None:
        self._constraints.add().at_most_one.literals.extend(literals)

    def exactly_one(self, literals: Sequence[int]) -> None:
        self._constraints.add().exactly_one.literals.extend(literals)

    def linear(self, terms: Sum, low: int = -_UNBOUNDED, high: int = _UNBOUNDED, when: Sequence[int] = ()) -> None:
        low, high = (min(max(end, -_UNBOUNDED), _UNBOUNDED) for end in (low, high))
        constraint = self._constraints.add()
        constraint.enforcement_literal.extend(list(when))
        constraint.linear.vars.extend(list(terms))
        constraint.linear.coeffs.extend(list(terms.values()))
        constraint.linear.domain.extend((low, high))

    def minimise(self, terms: Sum) -> None:
        objective = {self.true: 0, **terms}
        self._proto.objective.vars.extend(list(objective))
        self._proto.objective.coeffs.extend(list(objective.values()))

    def branch_on(self, literals: Sequence[int], integers: Sequence[int]) -> None:
        """Make the search decide these literals in order, and then halve the widest of these integers."""
        for variables, choice, value in (
            (literals, cp_model.CHOOSE_FIRST, cp_model.SELECT_MAX_VALUE),
            (integers, cp_model.CHOOSE_MAX_DOMAIN_SIZE, cp_model.SELECT_LOWER_HALF),
        ):
            self._model.add_decision_strategy(
                list(map(self._model.get_int_var_from_proto_index, variables)), choice, value
            )

    def solve(self, clock: Clock, gap: float, with_cuts: bool = True) -> SolverResponse:
        solver = cp_model.CpSolver()
        parameters = solver.parameters
        parameters.num_workers = 1
        # With coefficients past 2**30, presolve has returned wrong optima in OR-Tools 9.15.
        parameters.cp_model_presolve = False
        parameters.presolve_inclusion_work_limit = 0
        parameters.cp_model_probing_level = 0
        parameters.symmetry_level = 0
        parameters.linearization_level = 2
        if not with_cuts:
            parameters.cut_level, parameters.add_lp_constraints_lazily = 0, False
        if len(self._proto.search_strategy):
            parameters.search_branching, parameters.cut_level = cp_model.FIXED_SEARCH, 0
        parameters.absolute_gap_limit = gap
        parameters.max_time_in_seconds = max(clock.left, 0.0)
        # CP-SAT's own handler would swallow one Ctrl-C and let the next kill the process.
        parameters.catch_sigint_signal = False
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int)  # starts the thread: Ctrl-C during that would leave a solve running with no one to stop it
            running = pool.submit(solver.solve, self._model)
            try:
                while not wait([running], timeout=0.05).done:
                    clock.watch.check()
            finally:
                while not running.done():
                    solver.stop_search()
                    wait([running], timeout=0.01)
        status = running.result()
        if status == cp_model.MODEL_INVALID:
            raise RuntimeError(f"cfsolve built an invalid CP-SAT model: {self._model.validate()}")
        if status == cp_model.INFEASIBLE:
            return SolverResponse(None, float("inf"), True)
        values = None if status == cp_model.UNKNOWN else list(solver.response_proto.solution)
        return SolverResponse(values, max(solver.best_objective_bound, 0.0), status == cp_model.OPTIMAL)
