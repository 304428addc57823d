"""`cfsolve.effect` against Veritas: the least and the greatest change of the score when only sex changes.

Both get one XGBoost model, fitted on whole numbers and codes, since Veritas cannot keep dummies exclusive. Veritas gets
the same bounds, and only the trees that test the feature. Neither side's reading of the model is timed.
"""

import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import cfsolve
from experiments import data, models, report

SEX = {"adult": "sex", "compas": "sex", "credit_default": "SEX"}


def ask_veritas(python: str, job: dict[str, Any]) -> tuple[float, float, bool, float]:
    """The best low and high that Veritas found, whether it proved both, and its seconds."""
    with TemporaryDirectory() as folder:
        question, answer = Path(folder, "question"), Path(folder, "answer")
        question.write_bytes(pickle.dumps(job))
        subprocess.run([python, "-m", "experiments.peers.ask_veritas", question, answer], check=True)
        return pickle.loads(answer.read_bytes())


def main() -> None:
    parser = data.parser(__doc__, list(SEX))
    parser.add_argument("--size", default="100x6", help="TREESxDEPTH")
    parser.add_argument("--cap", type=float, default=20, help="seconds for both ends together")
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter that has dtai-veritas")
    options = parser.parse_args()
    report.start_table("Data", "Ours", "Proved", "Time", "Veritas", "Proved", "Time", "Ratio")
    for name, features, outcome in data.each_set(options.sets, options.data):
        coded = features.apply(lambda column: column if column.dtype.kind in "iuf" else pd.factorize(column)[0])
        train, _, y_train, _ = data.split(coded.round().astype(int), outcome)
        model, sex = models.estimator("xgboost", options.size).fit(train, y_train), SEX[name]
        explainer, values = cfsolve.Explainer(model, train), sorted(train[sex].unique().tolist())
        cfsolve.effect(explainer, sex, *values, time_limit=0)
        ours, seconds = models.timed(cfsolve.effect, explainer, sex, *values, time_limit=options.cap)
        job = {"model": bytes(model.get_booster().save_raw("json")), "cap": options.cap, "values": values}
        job |= {"feature": list(train).index(sex), "bounds": train.agg(["min", "max"]).T.to_numpy().tolist()}
        low, high, proved, theirs = ask_veritas(options.peer_python, job)
        report.line(
            name,
            f"{ours.low_found:+.4f} to {ours.high_found:+.4f}",
            ours.proved,
            report.duration(seconds),
            f"{low:+.4f} to {high:+.4f}",
            proved,
            report.duration(theirs),
            f"{'' if proved else '≥ '}{theirs / seconds:.1f}",
        )
        if low < ours.low - 1e-4 or high > ours.high + 1e-4:
            raise SystemExit("Veritas found a change outside our proved bounds.")
    report.print_setting(["xgboost"])


if __name__ == "__main__":
    main()
