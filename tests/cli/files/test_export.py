import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cfsolve import CfsolveError
from cfsolve.cli.files.export import write_table
from cfsolve.cli.output import say
from cfsolve.support.atomic import replacing

FRAME = pd.DataFrame(
    {"cost": [-0.5, np.inf], "=text": ["=1+1", "\x1b[31mred"], "mixed": pd.array([1, "-x"], dtype=object)},
    index=pd.Index(["007", "@id"], name="id"),
)


def test_csv_cells_cannot_run_or_steer_a_terminal(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["id,cost,'=text,mixed", "007,-0.5,'=1+1,1", r"'@id,inf,\x1b[31mred,'-x"]


def test_excel_cells_are_text_or_numbers(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    page = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(page.values)[1:] == [("007", -0.5, "=1+1", 1), ("@id", "inf", r"\x1b[31mred", "-x")]
    assert {cell.data_type for row in page for cell in row} == {"s", "n"}


def test_formats_for_programs_keep_text_as_it_is(tmp_path):
    write_table(FRAME, tmp_path / "out.jsonl")
    write_table(FRAME, tmp_path / "out.parquet")
    last = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[-1])
    assert last == {"id": "@id", "cost": None, "=text": "\x1b[31mred", "mixed": "-x"}
    assert pd.read_parquet(tmp_path / "out.parquet").to_numpy().tolist() == [
        ["007", -0.5, "=1+1", "1"],
        ["@id", np.inf, "\x1b[31mred", "-x"],
    ]


def test_a_key_named_like_a_column_keeps_both(tmp_path):
    write_table(FRAME.rename_axis("cost"), tmp_path / "out.tsv.gz")
    assert pd.read_csv(tmp_path / "out.tsv.gz", sep="\t").columns.tolist()[:2] == ["cost_key", "cost"]


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def fail_halfway():
        with replacing(path) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(CfsolveError, match="No space left"):
        fail_halfway()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_printed_letter_keeps_its_tabs_and_spaces(capsys):
    say("Montant\u00a0:\t5\n\x1b[2J\r")
    assert capsys.readouterr().out == "Montant\u00a0:\t5\n\\x1b[2J\\r\n"
