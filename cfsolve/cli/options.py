"""Defines the options that commands share. A command takes a group by naming its class as a parameter's type."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Texts = list[str] | None


def file_option(*flags: str, help: str) -> Any:
    return Option(*flags, metavar="FILE", help=help, readable=False)


def _names(*flags: str, help: str) -> Any:
    return Option(*flags, metavar="NAME,...", help=help)


K = Annotated[int | None, Option("-k", "--k", metavar="N", help="Change at most this many features.")]
Output = Annotated[
    Path | None, file_option("--output", "-o", help="Write the table to a .csv, .tsv, .parquet, .xlsx or .jsonl file.")
]
Jobs = Annotated[int, Option("--jobs", "-j", metavar="N", help="Cores to use; -1 is all of them.")]
TimeLimit = Annotated[float, Option(metavar="SECONDS", help="The most time to spend on one answer.")]
Minimize = Annotated[Literal["cost", "changes"], Option(help="changes finds the fewest changes, then the cheapest.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the genetic search.")]
MaxEvaluations = Annotated[
    int | None, Option(metavar="N", help="The most rows that a black-box search scores for one answer.")
]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Load pickle and joblib models, which can run any code.")]


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """These options say how to read files."""

    drop: Annotated[Texts, _names(help="Columns of the data that are not features, such as the label.")] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark, for a file that leaves it in doubt.")
    ] = None
    encoding: Annotated[str, Option(metavar="NAME", help="The encoding of text tables, such as cp1252.")] = "utf-8"
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet to read from a workbook of several.")] = None
    allow_pickle: AllowPickle = False


@dataclass(frozen=True, kw_only=True)
class ModelOptions(FileOptions):
    """These options name the model and its features."""

    models: Annotated[
        list[Path],
        Argument(
            metavar="MODEL",
            help="A skops, XGBoost, LightGBM or CatBoost file. With several, all must accept the answer.",
            readable=False,
        ),
    ]
    data: Annotated[Path | None, file_option(help="The training data, to infer the schema from.")] = None
    schema: Annotated[Path | None, file_option(help="A schema file, in place of --data.")] = None
    columnwise: Annotated[
        bool, Option("--columnwise", help="State that each output of your own steps depends on one column.")
    ] = False

    @property
    def paths(self) -> list[Path]:
        return [path for path in (*self.models, self.data, self.schema) if path]


@dataclass(frozen=True, kw_only=True)
class Inputs(ModelOptions):
    """These options add the rows to ask about, and how their plans are judged."""

    rows: Annotated[Path, file_option(help="The rows to ask about: CSV, TSV, Parquet or Excel.")]
    id: Annotated[str | None, Option("--id", metavar="NAME", help="A key column to carry through.")] = None
    cost: Annotated[
        Literal["range", "squared", "mad", "percentile", "certifai"], Option(help="How a change is priced.")
    ] = "range"
    plausibility: Annotated[
        Path | None, Option(metavar="MODEL", help="An isolation forest that changed rows must be inliers of.")
    ] = None

    @property
    def paths(self) -> list[Path]:
        return [*super().paths, self.rows, *([self.plausibility] if self.plausibility else [])]


@dataclass(frozen=True, kw_only=True)
class TargetOptions:
    """These options state the wanted outcome."""

    target: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="The wanted class; repeat it for any of several. By default, any other class."),
    ] = None
    at_least: Annotated[
        float | None, Option(metavar="X", help="The least probability of --target, or the least prediction.")
    ] = None
    at_most: Annotated[
        float | None, Option(metavar="X", help="The greatest probability, or the greatest prediction.")
    ] = None
    between: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Short for --at-least and --at-most.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """These are the keywords that `Explainer.explain` shares with the recourse tools."""

    backend: Annotated[
        Literal["auto", "exact", "cpsat", "genetic"], Option(help="auto is exact if the model can be read.")
    ] = "auto"
    time_limit: TimeLimit = 10
    seed: Seed = 0
    max_evaluations: MaxEvaluations = None

    @property
    def keywords(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class Restrictions:
    """These are the keywords of `Schema.infer`, as typed. Each option can be repeated."""

    immutable: Annotated[Texts, _names(help="Features that may not change.")] = None
    mutable: Annotated[Texts, _names(help="The only features that may change.")] = None
    increase_only: Annotated[Texts, _names(help="Features that may only go up.")] = None
    decrease_only: Annotated[Texts, _names(help="Features that may only go down.")] = None
    bounds: Annotated[Texts, Option(metavar="NAME=LOW:HIGH", help="Where a number may move to.")] = None
    max_change: Annotated[
        Texts, Option(metavar="NAME=AMOUNT", help="How far a value may move, such as age=2 or loan=25%.")
    ] = None
    choices: Annotated[Texts, Option(metavar="NAME=A,B", help="The only categories to change to.")] = None
    transitions: Annotated[
        Texts, Option("--transitions", "--transition", metavar="NAME=FROM:A,B", help="Where FROM may change to.")
    ] = None
    rules: Annotated[
        Texts, Option("--rule", "--rules", metavar="RULE", help='A rule, such as "debt <= 0.4 * income".')
    ] = None
    fillable: Annotated[Texts, _names(help="Features whose missing values may be filled in.")] = None
    special: Annotated[
        Texts, Option(metavar="NAME=A,B", help="Codes that stand for no value, such as inquiries=-7,-9.")
    ] = None
    derived: Annotated[
        Texts, Option(metavar="NAME=FORMULA", help="A column that follows from others, such as 'dti=debt/income'.")
    ] = None
    categorical: Annotated[Texts, _names(help="Columns whose numbers are codes.")] = None
    ordinal: Annotated[Texts, Option(metavar="NAME=A,B,C", help="A feature's levels, lowest first.")] = None
    groups: Annotated[
        Texts, Option("--group", "--groups", metavar="NAME=A,B", help="Columns that change together.")
    ] = None
    steps: Annotated[
        Texts, Option("--step", "--steps", metavar="NAME=STEP", help="New values are multiples of this.")
    ] = None
    weights: Annotated[
        Texts,
        Option("--weight", "--weights", metavar="NAME=WEIGHT", help="Multiplies a feature's cost; 1:3 is down:up."),
    ] = None
    labels: Annotated[
        Texts, Option("--label", "--labels", metavar="NAME=TEXT", help="What to call a feature in advice.")
    ] = None
    units: Annotated[Texts, Option("--unit", "--units", metavar="NAME=TEXT", help="A feature's unit.")] = None
