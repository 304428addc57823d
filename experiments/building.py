"""Building an `Explainer` against fitting its model, in time and memory.

Building includes the first answer, so that work put off until then counts too. The model's memory is
the size of its pickle; ours is traced in a second build, since tracing slows it.
"""

import gc
import pickle
import tracemalloc
from itertools import product
from typing import Any

import pandas as pd

import cfsolve
from experiments import data, models, report


def build(model: Any, train: pd.DataFrame, rows: pd.DataFrame) -> cfsolve.Explainer:
    explainer = cfsolve.Explainer(model, train)
    explainer.explain_many(rows, target=1, k=1, n_jobs=1)
    return explainer


def kept_and_peak_bytes(model: Any, train: pd.DataFrame, rows: pd.DataFrame) -> tuple[int, int]:
    tracemalloc.start()
    _kept_alive = build(model, train, rows)
    gc.collect()
    memory = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return memory


def main() -> None:
    parser = data.parser(__doc__, ["adult"])
    models.add_options(parser, ["forest"], "default", rows=1)
    options = parser.parse_args()
    report.start_table("Data", "Model", "Fit", "Build", "Ratio", "Model's memory", "Kept", "Peak")
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(features, outcome)
        for family, size in product(options.families, options.sizes):
            warm_up = models.unfitted(family, "10x4", train).fit(train, y_train)
            build(warm_up, train, models.denied(warm_up, test, 1))
            model, fitting = models.timed(models.unfitted(family, size, train).fit, train, y_train)
            rows = models.denied(model, test, options.rows)
            building = models.timed(build, model, train, rows)[1]
            model_bytes = len(pickle.dumps(model))
            ours = kept_and_peak_bytes(model, train, rows)
            report.line(
                name,
                models.title(family, size),
                report.duration(fitting),
                report.duration(building),
                f"{building / fitting:.2f}",
                f"{model_bytes / 1e6:.1f} MB",
                *(f"{n / 1e6:.1f} MB ({n / model_bytes:.2f} times)" for n in ours),
            )
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
