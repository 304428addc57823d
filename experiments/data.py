"""The public data sets, from a folder or from OpenML."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.model_selection import train_test_split

from experiments.report import note


class Source(NamedTuple):
    file: str
    target: str
    favourable: str | None = None
    openml_id: int | None = None


SOURCES = {
    "adult": Source("adult.csv.gz", "income", ">50K", 1590),
    "california_housing": Source("california_housing.csv.gz", "median_house_value"),
    "car": Source("car.csv", "class", openml_id=40975),
    "compas": Source("compas.csv", "two_year_recid", "0"),
    "credit_default": Source("credit_default.csv.gz", "default payment next month", "0", 42477),
    "drug200": Source("drug200.csv", "Drug"),
    "german": Source("german.csv", "class", "good", 31),
    "hmeq": Source("hmeq.csv", "BAD", "0"),
    "spambase": Source("spambase.csv.gz", "spam", "0", 44),
}
BENCHMARK_SETS = ("adult", "compas", "credit_default", "german", "spambase")


class Split(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    y_train: pd.Series
    y_test: pd.Series


def parser(description: str | None, sets: Sequence[str] = BENCHMARK_SETS) -> argparse.ArgumentParser:
    """A command line with `--data`, and with `--sets` unless there are none to choose from."""
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("--data", type=Path, metavar="FOLDER", help="the data files; default: ask OpenML")
    if sets:
        result.add_argument("--sets", nargs="+", choices=SOURCES, default=list(sets))
    return result


def available(name: str, folder: Path | None) -> bool:
    return folder is not None or SOURCES[name].openml_id is not None


def load(name: str, folder: Path | None) -> tuple[pd.DataFrame, pd.Series]:
    """Features and outcome. Where a set has a favourable outcome, that is 1 and the rest are 0."""
    source = SOURCES[name]
    if not available(name, folder):
        raise SystemExit(f"{name} cannot be fetched: pass --data with a folder that holds {source.file}.")
    if folder is None:
        features, outcome = fetch_openml(data_id=source.openml_id, return_X_y=True, as_frame=True)
        for column in features.select_dtypes("category"):
            features[column] = features[column].astype("str").fillna("?")
    elif (folder / source.file).is_file():
        features = pd.read_csv(folder / source.file)
        outcome = features.pop(source.target)
    else:
        raise SystemExit(f"{folder} has no {source.file}: add it, or leave {name} out.")
    if source.favourable is not None:
        outcome = (outcome.astype(str) == source.favourable).astype(int)
    return features, outcome


def each_set(names: Sequence[str], folder: Path | None) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    for name in names:
        if available(name, folder):
            yield name, *load(name, folder)
        else:
            note(f"Skipped {name}, which needs --data.")


def split(features: pd.DataFrame, outcome: pd.Series) -> Split:
    """Models are fitted on four fifths; the rows to explain come from the rest."""
    return Split(*train_test_split(features, outcome, test_size=0.2, random_state=0))
