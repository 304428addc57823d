"""The hand-over: a search answers all rows, the model confirms them in one call, and CP-SAT takes what is left."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from cfsolve.answers import Answers, Clock, Effort
from cfsolve.backends.exact.close_calls import close_calls, settle_close_calls
from cfsolve.backends.exact.found import Found, Offer, nothing_found
from cfsolve.backends.exact.goals import Goals
from cfsolve.backends.exact.rule_search import search_with_rules
from cfsolve.backends.exact.searches import Seconds, search_lines, search_trees
from cfsolve.backends.exact.tables import Tables
from cfsolve.backends.exact.tree_search.run import Task
from cfsolve.batches import share
from cfsolve.judge import Judge, Readings
from cfsolve.layout import Layout, Points
from cfsolve.models.stages import Floats
from cfsolve.problem import Problems

_SEARCH_SHARE_BEFORE_CPSAT = 0.25  # of the time limit, where the search only supplies a first answer
_BLOCKS_PER_THREAD = 16
_SEARCH_SHARE_WITH_RULES = 0.7


class Run:
    def __init__(self, tables: Tables, judge: Judge, effort: Effort, only_cpsat: bool) -> None:
        self._tables, self._form, self._judge, self._watch = tables, tables.form, judge, effort.watch
        self._threads, self._only_cpsat = effort.threads, only_cpsat

    def solve(self, problems: Problems, seconds: Seconds) -> Answers:
        """Takes the time that it uses off each row's `seconds`."""
        judge, own, count = self._judge, problems.moves.own, len(problems)
        guess = self._guess_avoided(own)
        found = self._search_all(problems, guess, seconds)
        (moved,) = ((found.cost < np.inf) & (found.cost > 0)).nonzero()
        points = np.concatenate([own, problems.points(found.indices[moved], moved)])
        readings = judge.read(problems.layout, points)
        avoided = judge.avoided(readings[:count])
        scores, errors = self._form.scores_and_errors(points)
        self._show_scores(readings, scores, np.concatenate([avoided, avoided[moved]]))

        accepted = judge.meets(readings[count:], avoided[moved])
        if self._form.has_terms:
            accepted &= ~close_calls(self._tables, judge, scores[count:], errors[count:], avoided[moved])
        (valid,) = (accepted & problems.obey_rules(points[count:], moved)).nonzero()
        answers = Answers.empty(problems, readings[:count], "cpsat" if self._only_cpsat else "search")
        rows = moved[valid]
        answers.points[rows], answers.after[rows] = points[count + valid], readings[count + valid]
        answers.cost[rows] = found.cost[rows]
        if not self._only_cpsat:
            answers.lower_bound = np.where(guess == avoided, found.lower_bound, 0.0)
        answers.keep_rows(problems, judge.already_meets(answers.before))

        unconfirmed = found.cost < np.inf
        unconfirmed[moved[accepted]] = False

        def settle(row: int) -> None:
            one = np.array([row])
            misled = guess[row] != avoided[row] or unconfirmed[row]
            answer, clock = answers.take(one), Clock(seconds[row], self._watch)
            self._settle(problems.take(one), answer, int(avoided[row]), misled, clock)
            answers.put(one, answer)
            seconds[row] = clock.left

        share(settle, (~answers.settled).nonzero()[0].tolist(), self._threads, self._watch)
        return answers

    def _guess_avoided(self, own: Points) -> NDArray[np.intp]:
        """The model is called only after the search, so the class to leave is first taken from the form."""
        if self._judge.target is not None:
            return np.zeros(len(own), dtype=np.intp)
        head, columns = self._form.heads[0]
        return head.classify(self._form.scores(own)[:, columns])

    def _goals(self, avoided: int) -> Goals:
        return self._tables.goals(self._judge.aims(avoided))

    def _accepts(self, layout: Layout, avoided: int, points: Points) -> NDArray[np.bool_]:
        return self._judge.meets(self._judge.read(layout, points), avoided)

    def _show_scores(self, readings: Readings, scores: Floats, avoided: NDArray[np.intp]) -> None:
        """The form's scores stand in for a second call of the model."""
        head, columns = self._form.heads[0]
        self._judge.add_scores(readings, head.outputs(scores[:, columns]), avoided)

    def _search_all(self, problems: Problems, avoided: NDArray[np.intp], seconds: Seconds) -> Found:
        labels = set(avoided.tolist())
        if len(labels) == 1 and self._threads == 1:
            return self._search(problems, labels.pop(), seconds)
        found = nothing_found(problems)

        def search_block(rows: NDArray[np.intp]) -> None:
            left = seconds[rows]
            for whole, part in zip(found, self._search(problems.take(rows), int(avoided[rows[0]]), left), strict=True):
                whole[rows] = part
            seconds[rows] = left
            if self._threads > 1 and not problems.fewest_changes:  # the only chunk, and its only search
                self._watch.rows_done += len(rows)

        # The linear search is too quick to gain from threads.
        parts = 1 if self._threads == 1 or self._form.has_terms else _BLOCKS_PER_THREAD * self._threads
        blocks = [rows for label in labels for rows in np.array_split(np.flatnonzero(avoided == label), parts)]
        share(search_block, [rows for rows in blocks if len(rows)], self._threads, self._watch)
        return found

    def _search(self, problems: Problems, avoided: int, seconds: Seconds, careful: bool = False) -> Found:
        if self._form.has_terms:
            return search_lines(self._tables, self._goals(avoided), problems, self._watch)
        task = Task(
            problems.k, self._tables.first_cap, np.inf, np.zeros(problems.moves.own.shape[1], np.bool_), careful
        )
        limits = seconds * _SEARCH_SHARE_BEFORE_CPSAT if self._only_cpsat else seconds
        found, spent = self._search_trees(problems, avoided, task, limits)
        seconds -= spent
        return found

    def _search_trees(self, problems: Problems, avoided: int, task: Task, limits: Seconds) -> tuple[Found, Seconds]:
        def accepts(row: int, indices: NDArray[np.int64]) -> bool:
            return bool(self._accepts(problems.layout, avoided, problems.points(indices[None], [row]))[0])

        goals = self._goals(avoided)
        if task.careful:
            goals = goals._replace(doubt=np.full_like(goals.doubt, np.inf))
        return search_trees(self._tables, goals, problems, task, limits, self._watch, accepts)

    def _settle(self, problem: Problems, answer: Answers, avoided: int, misled: bool, clock: Clock) -> None:
        """Finish one row. It was `misled` if the model did not bear out the first search."""

        def offer(indices: NDArray[np.int64]) -> bool:
            point = problem.points(indices[None])
            if not problem.obey_rules(point)[0]:
                return False
            reading = self._judge.read(problem.layout, point)
            if not self._judge.meets(reading, avoided)[0]:
                return False
            cost = problem.change_costs(point).sum()
            if cost < answer.cost[0]:
                self._show_scores(reading, self._form.scores(point), np.array([avoided]))
                answer.points[:], answer.after[:], answer.cost[:] = point, reading, cost
            return True

        searches = [self._search_lines_again if self._form.has_terms else self._search_trees_again] if misled else []
        if problem.space.schema.rules and not self._form.has_terms:
            searches.append(self._search_with_rules)
        for search in searches:
            if not answer.settled[0] and clock.left > 0:
                lower_bound = search(problem, avoided, answer, offer, clock)
                if not self._only_cpsat:
                    answer.lower_bound[:] = np.maximum(answer.lower_bound, lower_bound)
        if not answer.settled[0] and clock.left > 0:
            with clock.paused():
                from cfsolve.backends.exact.cpsat.prove import prove  # OR-Tools takes a third of a second
            answer.solved_by[:] = "cpsat"
            prove(self._tables, self._goals(avoided), problem, answer, offer, clock)

    def _search_trees_again(
        self, problem: Problems, avoided: int, answer: Answers, offer: Offer, clock: Clock
    ) -> float:
        """This time the model is asked about every would-be answer. Returns a lower bound."""
        found = self._search(problem, avoided, np.array([clock.left]), careful=True)
        if found.cost[0] < np.inf:
            offer(found.indices[0])
        return found.lower_bound[0]

    def _search_with_rules(self, problem: Problems, avoided: int, answer: Answers, offer: Offer, clock: Clock) -> float:
        part = _SEARCH_SHARE_BEFORE_CPSAT if self._only_cpsat else _SEARCH_SHARE_WITH_RULES
        own_clock = Clock(part * clock.left, self._watch)

        def search(narrowed: Problems, task: Task) -> Found:
            return self._search_trees(narrowed, avoided, task, np.array([own_clock.left]))[0]

        return search_with_rules(self._tables, problem, answer.lower_bound[0], search, offer, own_clock)

    def _search_lines_again(
        self, problem: Problems, avoided: int, answer: Answers, offer: Offer, clock: Clock
    ) -> float:
        accepts = partial(self._accepts, problem.layout, avoided)
        return settle_close_calls(self._tables, self._goals(avoided), problem, answer, accepts, offer, clock)
