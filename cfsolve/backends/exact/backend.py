"""The hand-over: a search answers all rows, the model confirms them in one call, and CP-SAT takes what is left."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cfsolve.answers import Answers, Clock, Effort, Watch
from cfsolve.backends.exact.fewest import solve_for_fewest
from cfsolve.backends.exact.found import Found, nothing_found
from cfsolve.backends.exact.searches import Seconds, search_lines, search_trees
from cfsolve.backends.exact.tables import Tables
from cfsolve.costs import Costs
from cfsolve.judge import Judge
from cfsolve.layout import Layout, Points
from cfsolve.memo import Memo
from cfsolve.models.forms import Forms
from cfsolve.models.predictor import Predictor
from cfsolve.problem import Problems

_SEARCH_SHARE_BEFORE_CPSAT = 0.25  # of the time limit, where the search only supplies a first answer


class ExactModels:
    """The models, read once. Raises `UnsupportedModelError` for what it cannot read exactly."""

    def __init__(self, predictors: Sequence[Predictor], layout: Layout, costs: Costs) -> None:
        self._forms = Forms(predictors, layout)
        self._costs = costs
        self._tables: Memo[Tables] = Memo(8)
        self._layout = layout

    def tables(self, layout: Layout) -> Tables:
        form = self._forms.get(layout)
        return self._tables.get(form, lambda: Tables(form, self._costs))

    def check_target(self, judge: Judge) -> None:
        """Raises `UnsupportedModelError` unless the target reduces to inequalities on the scores."""
        self.tables(self._layout).goals(judge.aims(0))


class ExactBackend:
    def __init__(self, models: ExactModels, only_cpsat: bool) -> None:
        self._models = models
        self._only_cpsat = only_cpsat

    def solve(self, problems: Problems, judge: Judge, effort: Effort) -> Answers:
        run = _Run(self._models.tables(problems.layout), judge, effort.watch, self._only_cpsat)
        seconds = np.full(len(problems), effort.time_limit)
        if problems.fewest_changes:
            return solve_for_fewest(problems, seconds, run.solve)
        return run.solve(problems, seconds)


class _Run:
    def __init__(self, tables: Tables, judge: Judge, watch: Watch, only_cpsat: bool) -> None:
        self._tables, self._form, self._judge, self._watch = tables, tables.form, judge, watch
        self._only_cpsat = only_cpsat

    def solve(self, problems: Problems, seconds: Seconds) -> Answers:
        """Takes the time that it uses off each row's `seconds`."""
        judge, own, count = self._judge, problems.moves.own, len(problems)
        head, columns = self._form.heads[0]
        own_scores = self._form.scores(own)
        # The model is called once, after the search, so the class to leave is first taken from the form.
        guess = head.classify(own_scores[:, columns]) if judge.target is None else np.zeros(count, dtype=np.intp)
        found = self._search_all(problems, guess, seconds)
        moved = np.flatnonzero((found.cost < np.inf) & (found.cost > 0))
        candidates = problems.points(found.indices[moved], moved)
        readings = judge.read(problems.layout, np.concatenate([own, candidates]))

        answers = Answers.empty(problems, readings[:count], "cpsat" if self._only_cpsat else "search")
        avoided = judge.avoided(answers.before)
        accepted = judge.meets(readings[count:], avoided[moved]) & self._is_clear(candidates, avoided[moved])
        valid = accepted & problems.obey_rules(candidates, moved)
        rows = moved[valid]
        answers.points[rows], answers.after[rows] = candidates[valid], readings[count:][valid]
        answers.cost[rows] = found.cost[rows]
        if not self._only_cpsat:
            answers.lower_bound[:] = np.where(guess == avoided, found.lower_bound, 0.0)
        answers.keep_rows(problems, judge.already_meets(answers.before))

        misled = (found.cost < np.inf) | (guess != avoided)
        misled[moved[accepted]] = False
        for row in np.flatnonzero(~answers.settled):
            one = np.array([row])
            answer = answers.take(one)
            clock = Clock(seconds[row], self._watch)
            self._settle(problems.take(one), answer, int(avoided[row]), misled[row], clock)
            answers.put(one, answer)
            seconds[row] = clock.left
        for readings, scores in (
            (answers.before, own_scores),
            (answers.after, self._form.scores(answers.points)),
        ):
            judge.add_scores(readings, head.outputs(scores[:, columns]), avoided)
        return answers

    def _search_all(self, problems: Problems, avoided: NDArray[np.intp], seconds: Seconds) -> Found:
        labels = set(avoided.tolist())
        if len(labels) == 1:
            return self._search(problems, labels.pop(), seconds)
        found = nothing_found(problems)
        for label in labels:
            rows = np.flatnonzero(avoided == label)
            left = seconds[rows]
            for whole, part in zip(found, self._search(problems.take(rows), label, left), strict=True):
                whole[rows] = part
            seconds[rows] = left
        return found

    def _search(self, problems: Problems, avoided: int, seconds: Seconds, careful: bool = False) -> Found:
        goals = self._tables.goals(self._judge.aims(avoided))
        if self._form.has_terms:
            return search_lines(self._tables, goals, problems, self._watch)

        def accepts(row: int, indices: NDArray[np.int64]) -> bool:
            point = problems.points(indices[None], [row])
            return bool(self._judge.meets(self._judge.read(problems.layout, point), avoided)[0])

        if careful:
            goals = goals._replace(doubt=np.full_like(goals.doubt, np.inf))
        limits = seconds * _SEARCH_SHARE_BEFORE_CPSAT if self._only_cpsat else seconds
        found, spent = search_trees(self._tables, goals, problems, limits, self._watch, accepts, careful)
        seconds -= spent
        return found

    def _is_clear(self, points: Points, avoided: NDArray[np.intp]) -> NDArray[np.bool_] | bool:
        """Whether a batch's verdict holds for each point alone. Linear models round differently in a batch."""
        if not self._form.has_terms:
            return True
        scores, errors = self._form.scores_and_errors(points)
        clear = np.ones(len(points), dtype=np.bool_)
        for label in set(avoided.tolist()):
            goals = self._tables.goals(self._judge.aims(label))
            spare = (scores - self._form.base) @ goals.weights.T - goals.need
            close = np.abs(spare) <= goals.doubt + errors @ np.abs(goals.weights.T)
            clear &= (avoided != label) | ~close.any(axis=1)
        return clear

    def _settle(self, problem: Problems, answer: Answers, avoided: int, misled: bool, clock: Clock) -> None:
        """Finish one row that the first search did not."""
        from cfsolve.backends.exact.cpsat.prove import prove  # importing OR-Tools takes a third of a second

        def offer(indices: NDArray[np.int64]) -> bool:
            point = problem.points(indices[None])
            reading = self._judge.read(problem.layout, point)
            if not (self._judge.meets(reading, avoided)[0] and problem.obey_rules(point)[0]):
                return False
            cost = problem.change_costs(point).sum()
            if cost < answer.cost[0]:
                answer.points[:], answer.after[:], answer.cost[:] = point, reading, cost
            return True

        if misled and clock.left > 0:
            found = self._search(problem, avoided, np.array([clock.left]), careful=True)
            if found.cost[0] < np.inf:
                offer(found.indices[0])
            if not self._only_cpsat:
                answer.lower_bound[:] = np.maximum(answer.lower_bound, found.lower_bound)
        if not answer.settled[0] and clock.left > 0:
            answer.solved_by[:] = "cpsat"
            prove(self._tables, self._tables.goals(self._judge.aims(avoided)), problem, answer, offer, clock)
