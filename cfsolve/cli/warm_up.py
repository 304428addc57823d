"""Defines `cfsolve warm-up`."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cfsolve.cli.options import FileOptions, Inputs, Restrictions, TargetOptions, file_option
from cfsolve.errors import CfsolveError

if TYPE_CHECKING:
    from cfsolve.explain.explainer import Explainer


def warm_up(
    *,
    models: Annotated[
        list[Path] | None,
        Argument(metavar="[MODEL]", help="Compile only what these models need, which is quicker.", readable=False),
    ] = None,
    data: Annotated[Path | None, file_option(help="The training data, to infer the schema from.")] = None,
    schema: Annotated[Path | None, file_option(help="A schema file, in place of --data.")] = None,
    plausibility: Annotated[Path | None, Option(metavar="MODEL", help="The isolation forest, if one is used.")] = None,
    columnwise: Annotated[bool, Option("--columnwise", help="Give this if the service does.")] = False,
    files: FileOptions,
) -> None:
    """Compile the solvers for any processor, as a step in building an image."""
    from cfsolve.cli.loading import load_explainer
    from cfsolve.cli.output import say

    if models:
        given = {"data": data, "schema": schema, "plausibility": plausibility, "columnwise": columnwise}
        inputs = Inputs(models=models, rows=Path(), **given, **asdict(files))  # type: ignore[arg-type]
        load_explainer(inputs, TargetOptions(), Restrictions())[0].warm_up()
    elif data or schema or plausibility:
        raise CfsolveError("Name the model that these files belong to, or give no files to compile every solver.")
    else:
        for explainer in _one_of_each_kind():
            explainer.warm_up()
    say(f"Compiled the solvers for {'this model' if models else 'every kind of model'}, and saved them.")


def _one_of_each_kind() -> Iterator["Explainer"]:
    """Yield explainers of trees, of terms, of a network, of a mix and of an own step. They call every kernel."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.tree import DecisionTreeClassifier

    from cfsolve.datasets import make_loans
    from cfsolve.explain.explainer import Explainer

    loans, decisions = make_loans(300)
    numbers = (loans[["income", "debt_payments"]] / 1000).round(1)
    tree, linear = DecisionTreeClassifier(max_depth=3, random_state=0), LogisticRegression()
    network = MLPClassifier((4,), solver="lbfgs", random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # These models need not converge.
        for model in tree, linear, network:
            model.fit(numbers, decisions)
    for models in tree, linear, network, [tree, linear]:
        yield Explainer(models, numbers)
    own_step = make_pipeline(FunctionTransformer(lambda rows: rows // 1), LogisticRegression()).fit(numbers, decisions)
    yield Explainer(own_step, numbers, columnwise=True)
