"""Infers a schema from a file of training data, and from any models of it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.cli.files.expectations import Expectations, Expected, Holds
from cfsolve.cli.files.model_inputs import expected_by, named_inputs
from cfsolve.cli.files.readers import read_table
from cfsolve.cli.files.table import FileTable
from cfsolve.cli.files.values import read_columns
from cfsolve.cli.keywords import declared_codes, infer_schema, split_list, split_outcome, wanted_rows
from cfsolve.cli.options import FileOptions, Restrictions
from cfsolve.errors import CfsolveError, listing
from cfsolve.limits import MAX_FEATURES, MAX_TABLE_COLUMNS
from cfsolve.models.adapters import as_estimator
from cfsolve.schema import Schema
from cfsolve.schema.infer import require_narrow
from cfsolve.support.tables import library_of
from cfsolve.support.text import count, fold, tidy


def schema_from_data(
    path: Path,
    models: Sequence[Any],
    restrictions: Restrictions,
    file_options: FileOptions,
    key: str | None = None,
    suggest: str | None = None,
) -> Schema:
    """Return the schema of a file. `suggest` names the outcome's column, which is no feature, and its wanted values."""
    wanted = [name for model in models for name in named_inputs(model) or ()]
    # Besides the dropped columns, a file may have three that are no features: a key, an outcome and pandas' index.
    left_out = sum(len(split_list(text)) for text in file_options.drop or ()) + 3
    most_columns = MAX_TABLE_COLUMNS if wanted else min(MAX_FEATURES + left_out, MAX_TABLE_COLUMNS)
    table = read_table(path, wanted, file_options.encoding, file_options.sheet, most_columns)
    if not len(table.cells):
        raise CfsolveError(f"{str(path)!r} has a header but no rows. Give the data that the model was fitted on.")
    ignored = {table.named_column(name, "--drop") for name in _dropped(table, file_options)}
    ignored.update(table.locate([key] if key else []).values())
    if suggest is not None:
        name, values = split_outcome(suggest, table.header)
        ignored.add(position := table.named_column(name, "--suggest"))
    positions = _feature_columns(table, models, ignored, restrictions)
    expected = expected_by(models, list(positions), partial(_distinct_cells, table, positions))
    _require_order(table, positions, expected, restrictions)
    data = read_columns(table, positions, with_declared(expected, positions, restrictions), file_options.decimal)
    had_outcome = None if suggest is None else wanted_rows(_outcome(table, name, position, file_options), values)
    return infer_schema(data, restrictions, had_outcome)


def _outcome(table: FileTable, name: str, position: int, file_options: FileOptions) -> pd.Series:
    """Read the outcome's column. Spellings that differ only in letter case or a full stop are one outcome."""
    usual: dict[str, Any] = {}
    cells = table.cells[position]
    texts = (cell for cell in cells.value_counts().index if isinstance(cell, str))
    spellings = {cell: usual.setdefault(fold(cell).removesuffix("."), cell) for cell in texts}
    respelt = replace(table, cells=table.cells.copy(deep=False))
    if len(usual) < len(spellings):
        respelt.cells[position] = cells.map(lambda cell: spellings.get(cell, cell))
    outcome = read_columns(respelt, {name: position}, {}, file_options.decimal)[name]
    if outcome.hasnans:
        place = table.place(cells.index[outcome.isna().argmax()], position)
        raise CfsolveError(f"{place} has no outcome. Remove {count(int(outcome.isna().sum()), 'such row')}.")
    return outcome


def _feature_columns(
    table: FileTable, models: Sequence[Any], ignored: set[int], restrictions: Restrictions
) -> dict[Hashable, int]:
    """Locate the features, in any order that the models have, so that the file's cannot decide between equal plans."""
    spaced = _with_spaces(table, models)
    wanted = [spaced.get(name, name) for model in models for name in named_inputs(model) or ()]
    positions = table.locate(wanted)
    spare = _spare_columns(table, {*positions.values(), *ignored})
    unnamed = [model for model in models if not named_inputs(model)]
    if models and not unnamed:
        used = [spaced.get(name, name) for model in models for name in named_inputs(model, used=True) or ()]
        table.require(used, "Give the columns that the model was fitted on, such as the output of get_dummies.")
        spare = _mentioned(spare, restrictions)
    require_narrow(len(positions) + len(spare))
    positions |= table.locate(spare)
    order = sorted(positions, key=positions.__getitem__) if unnamed else [*wanted, *spare]
    _require_width(table, list(positions), unnamed)
    return {name: positions[name] for name in order if name in positions}


def with_declared(expected: Expectations, columns: Iterable[Hashable], restrictions: Restrictions) -> Expectations:
    """Expect codes in the columns that the user calls categorical or ordinal, unless the model knows better."""
    declared = declared_codes(columns, restrictions)
    unknown = [
        name for name in declared if name not in expected or expected[name].holds in (Holds.UNKNOWN, Holds.CODES)
    ]
    return {**expected, **{name: expected.get(name, Expected()).as_declared() for name in unknown}}


def _with_spaces(table: FileTable, models: Sequence[Any]) -> dict[Hashable, Hashable]:
    """Restore the spaces that LightGBM stores as underscores, from another model's names or else from the header."""
    stored: list[Hashable] = []
    exact: list[Hashable] = []
    for model in models:
        (stored if library_of(model) == "lightgbm" else exact).extend(named_inputs(model) or ())
    spaced: dict[Hashable, Hashable] = {}
    for name, position in table.locate(stored).items():
        written = tidy(table.header[position])
        if len(written) == len(name):
            spaced[name] = "".join(" " if seen == " " else letter for letter, seen in zip(name, written, strict=True))
    return spaced | {str(name).replace(" ", "_"): name for name in exact if str(name).replace(" ", "_") in stored}


def _distinct_cells(table: FileTable, positions: dict[Hashable, int], name: Hashable) -> list[Any]:
    return table.cells[positions[name]].dropna().unique().tolist() if name in positions else []


def _dropped(table: FileTable, file_options: FileOptions) -> list[str]:
    return [name for text in file_options.drop or () for name in ([text] if table.locate([text]) else split_list(text))]


def _spare_columns(table: FileTable, taken: set[int]) -> list[str]:
    """Return the other columns that have names. One without a name is the index that pandas writes."""
    return [tidy(written) for position, written in enumerate(table.header) if position not in taken and tidy(written)]


def _mentioned(spare: list[str], restrictions: Restrictions) -> list[str]:
    """Return the columns that no model uses but that a restriction names. The others can be left out."""
    typed = fold(" ".join(text for texts in asdict(restrictions).values() for text in texts or ()))
    return [name for name in spare if fold(name) in typed]


def _require_order(
    table: FileTable, positions: dict[Hashable, int], expected: Expectations, restrictions: Restrictions
) -> None:
    """Refuse categories in no known order for XGBoost before 3.1, which knows each only by its place in the dtype."""
    declared = declared_codes(positions, Restrictions(categorical=restrictions.categorical))
    for name, position in positions.items():
        is_ordered = name in declared or table.cells[position].dtype == "category"
        if name in expected and expected[name].coded_by_position and not is_ordered:
            raise CfsolveError(
                f"The model goes by the order of the categories of {name!r}, and has not kept it. Give the training "
                "data as Parquet, with its category dtypes. If they were sorted, as astype('category') leaves them, "
                "and all occur in this file, name the column under --categorical instead."
            )


def _require_width(table: FileTable, columns: list[Hashable], unnamed_models: Iterable[Any]) -> None:
    for model in unnamed_models:
        width = getattr(as_estimator(model), "n_features_in_", len(columns))
        if width != len(columns):
            raise CfsolveError(
                f"The model was fitted on {width} unnamed columns, but {str(table.path)!r} has {len(columns)} "
                f"({listing(columns, 40)}). Keep the model's columns in its order, and leave out others with --drop."
            )
