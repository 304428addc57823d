"""Saves results as a record."""

from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.results.base import Question, ResultBase, batches_of
from cfsolve.results.records.data_hash import data_hash, labels_hash
from cfsolve.results.records.model_hash import hash_of
from cfsolve.results.records.record import MAIN, Header, Record, versions
from cfsolve.results.records.result_arrays import FAILED, ResultArrays
from cfsolve.results.records.write import write_record


def save_results(results: Sequence[ResultBase], path: str | PathLike[str]) -> None:
    """Write a record. It has no hash of models that a pickle has lost, or that have changed since they answered."""
    listed = list(results)
    if not listed:
        raise CfsolveError("There are no results to save. Explain at least one row.")
    model_sets = {result._question.origin.model_set for result in listed} - {None}
    hashes = {None if each.watch.has_changed() else hash_of(each) for each in model_sets if each}
    if len(hashes) > 1:
        raise CfsolveError("These results come from different models. Save each model's to a file of its own.")
    model_set = listed[0]._question.origin.model_set
    questions, asked = _questions(listed)
    table, groups = _table(listed), np.zeros(len(listed), dtype=np.intp)
    schema = questions[MAIN].schema
    header = Header(
        questions=questions,
        model_hash=hashes.pop() if model_set else None,
        data_hash=data_hash(table, schema),
        labels_hash=labels_hash(table.index, groups),
        count=len(table),
        index_names=tuple(table.index.names),
        classes=model_set.named_classes if model_set else None,
        versions=versions(),
    )
    record = Record.unanswered(header, table, groups)
    result_arrays = ResultArrays.of(listed, len(schema.features))
    for name, positions in asked.items():
        record.result_arrays[name].put(positions, result_arrays.take(positions))
    record.errors = dict.fromkeys(np.flatnonzero(result_arrays.solved_by == FAILED).tolist(), "It failed in an audit.")
    write_record(record, path)


def _questions(results: list[ResultBase]) -> tuple[dict[str, Question], dict[str, list[int]]]:
    """Return the distinct questions, and the positions of the results of each."""
    questions: dict[str, Question] = {}
    asked: dict[str, list[int]] = {}
    for _, run in groupby(range(len(results)), lambda position: id(results[position]._question)):
        positions = list(run)
        question = results[positions[0]]._question
        if _columns_and_categories(question) != _columns_and_categories(results[0]._question):
            raise CfsolveError("These results are about different features. Save each kind to a file of its own.")
        fresh = f"question {len(questions) + 1}" if questions else MAIN
        name = next((name for name, known in questions.items() if known == question), fresh)
        questions[name] = question
        asked.setdefault(name, []).extend(positions)
    return questions, asked


def _columns_and_categories(question: Question) -> list[Any]:
    """Return what the questions of one record must share, so that their points mean the same."""
    features = question.schema._axes
    return [list(question.schema.dtypes), [(each.name, getattr(each, "categories", None)) for each in features]]


def _table(results: list[ResultBase]) -> pd.DataFrame:
    frames = [rows.frame(rows.points) for _, rows in batches_of(results)]
    if any(not frame.dtypes.equals(frames[0].dtypes) for frame in frames):
        frames = [frame.astype(object) for frame in frames]  # A common dtype could round long integers.
    return pd.concat(frames)
