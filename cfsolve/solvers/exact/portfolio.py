"""The hand-over: a search answers all rows, the model confirms them in one call, and the rest go on one by one."""

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.layout import Points
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Clock, Incumbents
from cfsolve.solvers.exact.candidates import Found, nothing_found
from cfsolve.solvers.exact.leftover import Leftover
from cfsolve.solvers.exact.near_ties import close_calls, sure_to_meet
from cfsolve.solvers.exact.searcher import Searcher
from cfsolve.solvers.exact.searches import Seconds
from cfsolve.solvers.polish import Polisher
from cfsolve.solvers.threads import share
from cfsolve.support.arrays import Flags

_BLOCKS_PER_THREAD = 16


class Run:
    def __init__(self, searcher: Searcher, threads: int) -> None:
        self._searcher, self._threads = searcher, threads
        self._form, self._judge, self._watch = searcher.form, searcher.judge, searcher.watch

    def solve(self, problems: Problems, seconds: Seconds) -> Incumbents:
        """Takes the time that it uses off each row's `seconds`."""
        guess = self._guess_avoided(problems.moves.own)
        found = self._search_all(problems, guess, seconds)
        incumbents, avoided, unconfirmed = self._put_to_model(problems, found, guess)
        if not self._searcher.only_cpsat:
            incumbents.lower_bound = np.where(guess == avoided, found.lower_bound, 0.0)
        incumbents.keep_rows(problems, self._judge.already_meets(incumbents.before))

        def settle(row: int) -> None:
            one = np.array([row])
            answer, clock = incumbents.take(one), Clock(seconds[row], self._watch)
            leftover = Leftover(self._searcher, problems.take(one), answer, int(avoided[row]), clock)
            leftover.settle(misled=guess[row] != avoided[row] or unconfirmed[row])
            incumbents.put(one, answer)
            seconds[row] = clock.left

        share(settle, (~incumbents.settled).nonzero()[0].tolist(), self._threads, self._watch)
        return incumbents

    def _guess_avoided(self, own: Points) -> NDArray[np.intp]:
        """The model is called only after the search, so the class to leave is first taken from the form."""
        if self._judge.target is not None:
            return np.zeros(len(own), dtype=np.intp)
        head, columns = self._form.heads[0]
        return head.classify(self._form.scores(own)[:, columns])

    def _search_all(self, problems: Problems, avoided: NDArray[np.intp], seconds: Seconds) -> Found:
        labels = set(avoided.tolist())
        if len(labels) == 1 and self._threads == 1:
            return self._searcher.search(problems, labels.pop(), seconds)
        found = nothing_found(problems)

        def search_block(rows: NDArray[np.intp]) -> None:
            left = seconds[rows]
            block = self._searcher.search(problems.take(rows), int(avoided[rows[0]]), left)
            for whole, part in zip(found, block, strict=True):
                whole[rows] = part
            seconds[rows] = left
            if self._threads > 1 and not problems.fewest_changes:  # the only chunk, and its only search
                self._watch.rows_done += len(rows)

        # The linear search is too quick to gain from threads.
        parts = 1 if self._threads == 1 or self._form.has_terms else _BLOCKS_PER_THREAD * self._threads
        blocks = [rows for label in labels for rows in np.array_split(np.flatnonzero(avoided == label), parts)]
        share(search_block, [rows for rows in blocks if len(rows)], self._threads, self._watch)
        return found

    def _put_to_model(
        self, problems: Problems, found: Found, guess: NDArray[np.intp]
    ) -> tuple[Incumbents, NDArray[np.intp], Flags]:
        """The valid answers, without bounds; the class that each row must leave; and the finds not borne out."""
        searcher, judge, count = self._searcher, self._judge, len(problems)
        unconfirmed = found.cost < np.inf
        (moved,) = (unconfirmed & (found.cost > 0)).nonzero()
        plans = problems.points(found.indices)
        centred = self._centre_fills(problems, plans, unconfirmed, guess)
        points = np.concatenate([problems.moves.own, plans[moved]])
        readings = judge.read(problems.layout, points)
        avoided = judge.avoided(readings[:count])
        scores, errors = self._form.scores_and_errors(points)
        searcher.show_scores(readings, scores, np.concatenate([avoided, avoided[moved]]))

        accepted = judge.meets(readings[count:], avoided[moved])
        if self._form.has_terms:
            accepted &= ~close_calls(searcher.tables, judge, scores[count:], errors[count:], avoided[moved])
        unconfirmed[moved[accepted]] = False

        (valid,) = (accepted & problems.obey_rules(points[count:], moved)).nonzero()
        incumbents = Incumbents.empty(problems, readings[:count], "cpsat" if searcher.only_cpsat else "search")
        rows = moved[valid]
        incumbents.points[rows], incumbents.after[rows] = points[count + valid], readings[count + valid]
        incumbents.cost[rows], incumbents.centred[rows] = found.cost[rows], centred[rows]
        return incumbents, avoided, unconfirmed

    def _centre_fills(self, problems: Problems, plans: Points, found: Flags, avoided: NDArray[np.intp]) -> Flags:
        """By the form, which saves several calls of the model. Returns the rows for which it left no doubt."""
        centred = found.copy()

        def works(points: Points, rows: NDArray[np.intp]) -> Flags:
            scored = self._searcher.tables, self._judge, *self._form.scores_and_errors(points), avoided[rows]
            sure = sure_to_meet(*scored)
            centred[rows[close_calls(*scored) & ~sure]] = False
            return sure

        Polisher(problems, plans, works).centre_fills(found)
        return centred
