"""DiCE with its default settings, asked for one answer to each row."""

import contextlib
import io
import pickle
import random
import sys
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import dice_ml
import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException


def ask(explainer: dice_ml.Dice, row: pd.DataFrame) -> pd.DataFrame | None:
    """The answer that DiCE itself would show: the sparse one, if its method makes one."""
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            found = explainer.generate_counterfactuals(row, total_CFs=1, desired_class=1).cf_examples_list[0]
    except UserConfigValidationException as error:
        if "No counterfactuals found" not in str(error):
            raise
        return None
    return found.final_cfs_df if found.final_cfs_df_sparse is None else found.final_cfs_df_sparse


def main() -> None:
    job_file, answer_file = map(Path, sys.argv[1:])
    model, train, outcome, rows, method, budget = pickle.loads(job_file.read_bytes())
    warnings.simplefilter("ignore")
    random.seed(0)  # DiCE draws from both global generators
    np.random.seed(0)
    numeric = train.select_dtypes("number").columns.tolist()
    data = dice_ml.Data(dataframe=train.assign(outcome=outcome), continuous_features=numeric, outcome_name="outcome")
    explainer = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), method=method)
    answers, start = {}, time.process_time()
    for i, label in enumerate(rows.index):
        answer = ask(explainer, rows.iloc[[i]])
        answers[label] = [] if answer is None else answer.astype(object).to_dict("records")
        if (seconds := time.process_time() - start) >= budget:
            break
    answer_file.write_bytes(pickle.dumps((version("dice-ml"), answers, seconds)))


if __name__ == "__main__":
    main()
