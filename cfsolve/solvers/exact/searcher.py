"""One target on one form: picks the search that suits the form, and lets it ask the model."""

import numpy as np
from numpy.typing import NDArray

from cfsolve.models.judge import Judge, Readings
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.exact.candidates import Found
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.searches import Seconds, search_lines, search_trees
from cfsolve.solvers.exact.tables import Tables
from cfsolve.solvers.exact.trees.run import Task
from cfsolve.support.arrays import Floats

SHARE_BEFORE_CPSAT = 0.25  # of the time limit, where the search only supplies a first answer


class Searcher:
    """`avoided` is the class that a row must leave, where there is no target."""

    def __init__(self, tables: Tables, judge: Judge, watch: Watch, only_cpsat: bool) -> None:
        self.tables, self.form, self.judge, self.watch = tables, tables.form, judge, watch
        self.only_cpsat = only_cpsat  # so no bound of a search may count

    def goals(self, avoided: int) -> Goals:
        return self.tables.goals(self.judge.aims(avoided))

    def accepts(self, layout: Layout, avoided: int, points: Points) -> NDArray[np.bool_]:
        return self.judge.meets(self.judge.read(layout, points), avoided)

    def show_scores(self, readings: Readings, scores: Floats, avoided: NDArray[np.intp]) -> None:
        """The form's scores stand in for a second call of the model."""
        head, columns = self.form.heads[0]
        self.judge.add_scores(readings, head.outputs(scores[:, columns]), avoided)

    def search(self, problems: Problems, avoided: int, seconds: Seconds, careful: bool = False) -> Found:
        """Takes the time that it uses off `seconds`. If `careful`, the model is asked about every would-be answer."""
        if self.form.has_terms:
            return search_lines(self.tables, self.goals(avoided), problems, self.watch)
        task = Task(problems.k, self.tables.first_cap, np.inf, np.zeros(problems.moves.own.shape[1], np.bool_), careful)
        limits = seconds * SHARE_BEFORE_CPSAT if self.only_cpsat else seconds
        found, spent = self.search_trees(problems, avoided, task, limits)
        seconds -= spent
        return found

    def search_trees(self, problems: Problems, avoided: int, task: Task, limits: Seconds) -> tuple[Found, Seconds]:
        def accepts(row: int, indices: NDArray[np.int64]) -> bool:
            return bool(self.accepts(problems.layout, avoided, problems.points(indices[None], [row]))[0])

        goals = self.goals(avoided)
        if task.careful:
            goals = goals._replace(doubt=np.full_like(goals.doubt, np.inf))
        return search_trees(self.tables, goals, problems, task, limits, self.watch, accepts)
