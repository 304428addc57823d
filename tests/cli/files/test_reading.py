import gzip
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cfsolve import CfsolveError
from cfsolve.cli.files.expectations import Expected, Holds, of_categories
from cfsolve.cli.files.readers import read_table
from cfsolve.cli.files.values import read_columns

CLEAN = "net_income,ratio,region,branch\n1200,0.5,NA,007\n850,12.25,Zürich,012\n30000,,EU,100\n"
VALUES = pd.DataFrame(
    {
        "net_income": [1200, 850, 30000],
        "ratio": [0.5, 12.25, np.nan],
        "region": ["NA", "Zürich", "EU"],
        "branch": ["007", "012", "100"],
    }
)
NUMBERS = Expected(Holds.NUMBERS)
EXPECTED = {
    "net_income": NUMBERS,
    "ratio": NUMBERS,
    "region": of_categories(["EU", "NA", "Zürich"]),
    "branch": of_categories(["007", "012", "100"]),
}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(path, expected=EXPECTED, decimal=None, **options):
    table = read_table(path, expected, **options)
    positions = table.require(list(expected), "") if expected else table.locate(filter(None, table.header))
    return read_columns(table, positions, expected, decimal)[list(expected or positions)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


LAYOUTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Applicants, by region\n\n" + CLEAN,
    "title with semicolons": "sep=;\nApplicants, all of them;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("007\n", "007\n\n  \n") + ",,,\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaced quotes": each_line(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "trailing separator": each_line(lambda line: line + ","),
    "pandas index": VALUES.to_csv(),
    "thousands": SEMICOLONS.replace("1200", "1.200").replace("30000", "30\u00a0000"),
}
SPELLINGS = {
    "letter case": CLEAN.swapcase(),
    "names as words": CLEAN.replace("net_income", "Net income"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "lost zeros": CLEAN.replace(",007", ",7").replace(",012", ",12.0"),
    "reordered": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "extra column": each_line(lambda line: line + ",inf"),
    "missing marker": CLEAN.replace(",,", ",N/A,"),
    "question mark": CLEAN.replace(",,", ",?,"),
}


@pytest.mark.parametrize("text", [*LAYOUTS.values(), *SPELLINGS.values()], ids=[*LAYOUTS, *SPELLINGS])
def test_a_file_as_people_save_it_gives_the_clean_values(saved, text):
    pd.testing.assert_frame_equal(read(saved(text)), VALUES)


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_the_layout_is_found_without_expected_names(saved, text):
    pd.testing.assert_frame_equal(read(saved(text), {}).rename(columns=str.strip), VALUES)


def test_every_format_gives_the_same_values(tmp_path, saved):
    VALUES.set_index("branch").to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"about": ["notes"], "by": ["us"]}).to_excel(book, sheet_name="Notes")
        VALUES.to_excel(book, sheet_name="Rows", startrow=2, startcol=1, index=False)
    zipped = saved(gzip.compress(CLEAN.replace(",", "\t").encode()), "table.tsv.gz")
    for path in (tmp_path / "table.parquet", tmp_path / "table.XLSX", zipped):
        pd.testing.assert_frame_equal(read(path), VALUES)
    pd.testing.assert_frame_equal(read(saved(CLEAN.encode("cp1252")), encoding="cp1252"), VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("850", "about 850"), "line 3, column 'net_income': 'about 850' is not a number"),
        ("Title\n\n" + CLEAN.replace("0.5", "inf"), "line 4, column 'ratio': 'inf'"),
        (CLEAN.replace("850", "10²"), "'10²' is not a number"),
        (CLEAN.replace("12.25", "12,25"), "line 3 .* does not fit"),
        (CLEAN.replace("850,", ""), "line 3 .* does not fit"),
        (CLEAN.replace("NA", '"NA'), "line 2: .* quotes"),
        (CLEAN + "Total,12.75,,\n", "line 5"),
        (CLEAN + "32050,12.75,Total,\n".replace("Total,", "EU,total"), "line 5 holds the totals"),
        (CLEAN.replace("ratio", "rate"), "no column 'ratio'. Its other columns are 'rate'"),
        (each_line(lambda line: f"{line},{line}"), "Columns 1, 5 are all named 'net_income'"),
        (CLEAN.partition("\n")[2], "has no header"),
        (CLEAN.encode("cp1252"), "--encoding"),
        ("", "is empty"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*unknown category")
def test_a_fault_is_named_with_its_place(saved, content, message):
    with pytest.raises(CfsolveError, match=message):
        read(saved(content))


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.csv.gz"])
def test_a_damaged_file_is_refused(saved, name):
    with pytest.raises(CfsolveError, match=name):
        read(saved(CLEAN, name))


WHOLE = Expected(Holds.NUMBERS, range=(0, 9000), whole=True)
SMALL = Expected(Holds.NUMBERS, range=(0, 10))
LARGE = Expected(Holds.NUMBERS, range=(100, 9000))


@pytest.mark.parametrize(
    ("text", "expected", "decimal", "first"),
    [
        ("x,y\n1.250,a", LARGE, "comma", 1.25),
        ("x;y\n1,275;a", NUMBERS, None, 1.275),
        ("x;y\n1.275;a", NUMBERS, None, 1.275),
        ("x;y\n1.250;0,5", NUMBERS, None, 1250),
        ('x,y\n"1,250",0.5', NUMBERS, None, 1250),
        ('x,y\n"1,250",a', WHOLE, None, 1250),
        ("x;y\n1.250;a", WHOLE, None, 1250),
        ("x;y\n1,250;a", SMALL, None, 1.25),
        ("x;y\n1.250;a", NUMBERS, "comma", 1250),
        ("x;y\n\u22121.234,5;a", NUMBERS, None, -1234.5),
        ("x;y\n1.250;a", NUMBERS, None, None),
        ("x;y\n1.275;a\n850;a", NUMBERS, None, None),
        ("x;y\n1.275;a", LARGE, None, None),
        ('x,y\n"1,275",a', NUMBERS, None, None),
        ('x,y\n"1,275",0.5', SMALL, None, None),
    ],
)
def test_a_doubtful_mark_is_settled_or_refused(saved, text, expected, decimal, first):
    if first is None:
        with pytest.raises(CfsolveError, match=r"line 2, column 'x'.*--decimal"):
            read(saved(text), {"x": expected}, decimal)
    else:
        assert read(saved(text), {"x": expected}, decimal)["x"][0] == first


@pytest.mark.parametrize("header", ["0,1,2,label", "sales,2023,2024,label"])
def test_numbers_can_name_columns(saved, header):
    assert read(saved(f"{header}\n5,6,7,a"), {}).columns.tolist() == header.split(",")


def test_numbers_keep_every_digit(saved):
    floats = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-100, 100)
    frame = pd.DataFrame({"x": floats, "n": 2**62 + np.arange(200)})
    pd.testing.assert_frame_equal(read(saved(frame.to_csv(index=False)), {}), frame, check_exact=True)


def test_without_expectations_the_cells_decide_the_type(saved):
    frame = read(saved("doors,owner,plan\n2,TRUE,None\n4,false,basic\n5more,True,\n5more,true,NA\n"), {})
    assert frame["doors"].tolist() == ["2", "4", "5more", "5more"]
    assert frame["owner"].tolist() == [True, False, True, True]
    assert frame["plan"].fillna("missing").tolist() == ["None", "basic", "missing", "NA"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("x\n1\n2\ntbd\n4", "line 4, column 'x': 'tbd' is not a number"), ("x\nlow\nLow\nlow", "line 3.*spelt 'low'")],
)
def test_a_likely_slip_is_refused_unless_the_column_is_declared(saved, text, message):
    with pytest.raises(CfsolveError, match=message):
        read(saved(text), {})
    assert read(saved(text), {"x": Expected(Holds.DECLARED_CODES)})["x"].tolist() == text.split()[1:]


def test_known_categories_decide_the_spelling(saved):
    known = {"x": of_categories(["ab", "AB", " padded"])}
    with pytest.warns(UserWarning, match="line 6, column 'x': 'new' is kept"):
        frame = read(saved("x\nab\nAB\nPadded\nNA\nnew"), known)
    assert frame["x"].fillna("missing").tolist() == ["ab", "AB", " padded", "missing", "new"]
    with pytest.raises(CfsolveError, match="could be any of 'ab', 'AB'"):
        read(saved("x\nAb"), known)


def test_typed_numbers_are_never_in_doubt(tmp_path):
    pd.DataFrame({"x": [Decimal("1.250")]}).to_parquet(tmp_path / "table.parquet")
    pd.DataFrame({"x": [1.275]}).to_excel(tmp_path / "table.xlsx")
    assert read(tmp_path / "table.parquet", {"x": WHOLE})["x"][0] == 1.25
    assert read(tmp_path / "table.xlsx", {"x": WHOLE})["x"][0] == 1.275


def test_a_workbook_that_is_unclear_is_refused(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    for title, cell in (("old", 1), ("new", "=1+1")):
        page = book.create_sheet(title)
        page.append(["x", "y"])
        page.append([cell, 5])
    book.save(path)
    with pytest.raises(CfsolveError, match=r"'old', 'new'\. Give --sheet"):
        read(path, {"x": NUMBERS})
    with pytest.raises(CfsolveError, match="cell A2 holds a formula without a value"):
        read(path, {"x": NUMBERS}, sheet="new")
    assert read(path, {"x": NUMBERS}, sheet="OLD")["x"].tolist() == [1]


def test_a_table_past_the_limit_is_refused_before_its_rows_are_read(saved, tmp_path):
    with pytest.raises(CfsolveError, match="too many columns"):
        read(saved("net_income" + ",other" * 20_000 + '\n"a broken row'))
    VALUES.to_parquet(tmp_path / "table.parquet")
    with pytest.raises(CfsolveError, match="too many columns"):
        read(tmp_path / "table.parquet", most_columns=3)


def test_an_accent_is_the_same_in_either_unicode_form(saved):
    assert read(saved("x\nZürich\nZu\u0308rich\nZürich"), {})["x"].tolist() == ["Zürich"] * 3


def test_the_names_pick_the_delimiter(saved):
    assert read(saved("Applicants, March\nx\n25,35\n"), {"x": NUMBERS})["x"].tolist() == [25.35]


@pytest.mark.parametrize("expected", [EXPECTED, {}])
@pytest.mark.parametrize("gap", [" ", "    "])
def test_spaces_between_values(saved, expected, gap):
    text = CLEAN.replace(",,", ",NA,").replace(",", gap)
    pd.testing.assert_frame_equal(read(saved(text, "table.data"), expected), VALUES)


def test_spaces_inside_values_separate_nothing(saved):
    assert read(saved("name\nAnn Lee\nBo Wu\n"), {})["name"].tolist() == ["Ann Lee", "Bo Wu"]
    assert read(saved("full name\nAnn Lee\n"), {"full name": Expected()}).shape == (1, 1)
    assert read(saved("full name, home town\nAnn Lee, New York\n"), {}).shape == (1, 2)


def test_a_spaced_file_without_a_header_is_refused(saved):
    with pytest.raises(CfsolveError, match="has no header"):
        read(saved("A11 6 A34 1169\nA12 48 A32 5951\n"), {})


def test_a_stray_full_stop_makes_no_new_category(saved):
    with pytest.raises(CfsolveError, match=r"line 3.*'cook\.' is elsewhere spelt 'cook'"):
        read(saved("job,age\ncook,1\ncook.,2\ncook,3\n"), {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("option", ["utf-8", "cp1252"])
def test_a_file_that_shows_its_encoding_is_read_in_it(saved, encoding, option):
    content = CLEAN.replace(",", "\t").replace("\n", "\r\n").encode(encoding)
    pd.testing.assert_frame_equal(read(saved(content, "table.txt"), encoding=option), VALUES)
    pd.testing.assert_frame_equal(read(saved(gzip.compress(content), "table.tsv.gz"), encoding=option), VALUES)


def test_a_quoted_comma_does_not_separate_a_spaced_file(saved):
    table = read(saved('"job" "net pay"\n"cook, head" 10\n"clerk; ""new""" 20\n'), {})
    assert table.to_dict("list") == {"job": ["cook, head", 'clerk; "new"'], "net pay": [10, 20]}
    assert read(saved('"job title"\n"cook, head"\n"clerk, new"\n'), {}).shape == (2, 1)


@pytest.mark.parametrize("cell", ["(9)", "9-"])
def test_a_ledgers_negatives_do_not_turn_numbers_into_categories(saved, cell):
    with pytest.raises(CfsolveError, match=r"line 3.*may be a negative number.*--categorical"):
        read(saved(f"count,job\n1,a\n{cell},b\n2,a\n{cell},b\n"), {})
