"""A row's own value may lie off the grid, where a form knows nothing of an opaque step. So it is checked first."""

from collections.abc import Sequence

import numpy as np

from cfsolve.forms.ir.cells import locate
from cfsolve.forms.ir.form import Form
from cfsolve.forms.lowering.ranges import Ranges
from cfsolve.forms.lowering.tabulation import ByFeature, Tabulation
from cfsolve.problem.layout import Points, differs


class OwnValues:
    """This finds the values that a form's cells do not stand for."""

    def __init__(self, tabulations: Sequence[Tabulation], ranges: dict[int, Ranges], form: Form) -> None:
        self._form = form
        self._classes: dict[Tabulation, ByFeature] = {}  # The trees were written for these, by column and range.
        for table in tabulations:
            harmless = {f: np.where(ranges[f].usable, ranges[f].probes[1], table.base[f]) for f in table.columns}
            found = {} if table.runs else table.run(harmless)
            self._classes[table] = {f: table.classes(f, columns) for f, columns in found.items()}

    def misread(self, points: Points) -> ByFeature:
        """Return, by feature, the values of these points that need cells of their own.

        A term needs none where the model takes the cell's other values, since it runs the steps on such a value itself.
        """
        form = self._form
        found: ByFeature = {}
        for table, classes in self._classes.items():
            is_off = table.grids.lack(points)
            if not is_off.any():
                continue
            rows = {f: flags for f, flags in zip(table.grids.numbers, is_off.T, strict=True) if flags.any()}
            cells = locate(form.cells, points)
            wrong = ~form.cells.usable[cells]
            if form.has_terms:
                wrong |= ~form.terms.cells.usable[locate(form.terms.cells, points)]
            for f, columns in table.recall({f: points[flags, f] for f, flags in rows.items()}).items():
                if f in classes:
                    expected = classes[f][:, cells[rows[f], f] - form.cells.axes["start"][f] - 1]
                    wrong[rows[f], f] |= differs(table.classes(f, columns), expected).any(axis=0)
                if (chosen := rows[f] & wrong[:, f]).any():
                    found[f] = np.union1d(found.get(f, []), points[chosen, f])
        return found
