"""Saving and loading, also of files that were edited by hand."""

import tomllib
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from cfsolve import CfsolveError, Schema

VERSION_1 = Path(__file__).with_name("version_1.toml")


def full_schema(people):
    data = people.assign(
        band=pd.cut(people["age"], [0, 40, 100]), since=pd.Timestamp("2020-01-01").as_unit("s"), big=2**60
    ).join(pd.get_dummies(people["job"], prefix="was", drop_first=True))
    return Schema.infer(
        data,
        immutable=["owner"],
        increase_only=["age", "years", "savings"],
        fillable=["income"],
        categorical=["zip code"],
        groups={"degree": ["degree", "years"]},
        bounds={"debt": (0.1, 500)},
        steps={"income": 0.25},
        weights={"job": 2.5},
        max_change={"age": 2, "income": ["25%", 100], "savings": 1},
        choices={"job": ["clerk", "sales"], "band": ["(40, 100]"]},
        transitions={"zip code": {101: [205]}, "degree": {"school": ["bachelor"]}},
        rules=["debt <= 0.4 * income", "if job == 'none' then not changed(`zip code`)"],
        labels={"debt": 'Schulden "fällig"\n\\'},
        units={"debt": "€"},
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("schema") / "schema.toml"


def reloaded(schema, path):
    schema.save(path)
    return Schema.load(path)


def edited(path, old, new):
    text = VERSION_1.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
    return Schema.load(path)


def test_every_setting_survives(people, path):
    schema = full_schema(people)
    loaded = reloaded(schema, path)
    assert loaded == schema
    assert list(loaded.dtypes) == list(schema.dtypes)


def test_version_1_files_still_open(people):
    assert Schema.load(VERSION_1) == full_schema(people)


NUMBERS = ["uint8", "float16", "float32", "Int16", "Float32", "Sparse[int64, 0]", "object", "category"]
TEXTS = ["str", "string", "string[python]", "object", "category", pd.CategoricalDtype(["z", "b", "007"])]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        *(([1, 3], dtype) for dtype in NUMBERS),
        *((["b", "007", None], dtype) for dtype in TEXTS),
        *(([True, False], dtype) for dtype in ["bool", "boolean", "object", "category"]),
        ([0.1, 0.7], "float32"),
        ([1e-300, 1.0], "float64"),
        (["2020-01-01"], "datetime64[ns, UTC]"),
        ([None], "category"),
    ],
)
@pytest.mark.parametrize("categorical", [[], ["x"]])
def test_dtypes_are_restored(path, values, dtype, categorical):
    data = pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
    schema = Schema.infer(data, categorical=categorical)
    loaded = reloaded(schema, path)
    assert loaded == schema
    assert repr(loaded.dtypes) == repr(data.dtypes.to_dict())
    assert repr(loaded.features) == repr(schema.features)


def test_arrow_dtypes_are_restored(path):
    columns = {
        "text": pa.array(["a", None, "b"]),
        "coded": pa.array(["a", "b", "a"]).dictionary_encode(),
        "small": pa.array([0.1, None, 0.7], pa.float32()),
        "flag": pa.array([True, None, False]),
    }
    schema = Schema.infer(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype))
    assert reloaded(schema, path) == schema
    assert (schema["coded"].categories, schema["small"].index_bounds) == (("a", "b"), (1, 7))


def test_names_keep_their_types(path):
    schema = Schema.infer(pd.DataFrame(np.eye(4), columns=[0, "0", 1.5, ("a", 1)]), rules="`1.5` > `0`")
    assert list(reloaded(schema, path).dtypes) == [0, "0", 1.5, ("a", 1)]


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_identifiers_stay_out_of_the_file(path, dtype):
    schema = Schema.infer(pd.DataFrame({"mail": [f"secret{n}" for n in range(99)]}, dtype=dtype))
    assert reloaded(schema, path).features == schema.features
    assert "secret" not in path.read_text() + str(schema)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    target = tmp_path / "schema.toml"
    target.write_text("kept")
    with pytest.raises(CfsolveError, match="cannot hold"):
        Schema.infer(pd.DataFrame({pd.Timestamp(0): [1]})).save(target)
    with pytest.raises(CfsolveError, match="Cannot write"):
        Schema.load(VERSION_1).save(tmp_path / "absent" / "schema.toml")
    with pytest.raises(CfsolveError, match="not a regular file"):
        Schema.load(VERSION_1).save(tmp_path)
    assert (target.read_text(), list(tmp_path.iterdir())) == ("kept", [target])


def test_byte_order_mark_and_crlf(path):
    path.write_text(VERSION_1.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert Schema.load(path) == Schema.load(VERSION_1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('direction = "up"', 'Direction = " UP"'),
        ('choices = ["clerk", "sales"]', 'choices = ["Sales ", "CLERK"]'),
        ('[{ from = "school", to = ["bachelor"] }]', '{ school = "bachelor" }'),
        ("mutable = true\n", ""),
    ],
)
def test_other_spellings_mean_the_same(path, old, new):
    assert edited(path, old, new) == Schema.load(VERSION_1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 3", "Upgrade"),
        ("version = 1", "", "'version' is missing"),
        ("mutable = true", "mutable = yes", "line"),
        ("mutable = true", 'mutable = "no"', "feature 'age': mutable must be true or false"),
        ("mutable = true", "mutible = false", "feature 'age'.*Did you mean 'mutable'"),
        ("mutable = true", 'rules = ["age > 1"]', "above the first"),
        ("step = 1\n", "step = 0.5\n", "whole step"),
        ("bounds = [20, 65]", "bounds = [65, 20]", "lower one first"),
        ("bounds = [10, 15]", "bounds = 3", "feature 'degree': column 'years': bounds"),
        ("weight = 2.5", "weight = 0", "above 0"),
        ('dtype = "int64"', 'dtype = "integer8"', "not a column's dtype"),
        ('choices = ["clerk"', 'choices = ["boss"', "'boss'"),
        ('name = "income"', 'name = "age"', "more than once"),
        ('income",', 'wage",', "'wage' is not a feature"),
        ('mutable = false\nlocked = "time"', 'mutable = true\nlocked = "time"', "dates"),
        ("version = 1", "version = " + "[" * 5000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_edits_are_named(path, old, new, message):
    with pytest.raises(CfsolveError, match=rf"schema\.toml.*{message}"):
        edited(path, old, new)


def test_unreadable_files(tmp_path):
    with pytest.raises(CfsolveError, match="Cannot read"):
        Schema.load(tmp_path / "schema.toml")
    (tmp_path / "schema.toml").write_text("version = 1  # Zürich", encoding="cp1252")
    with pytest.raises(CfsolveError, match="UTF-8"):
        Schema.load(tmp_path / "schema.toml")


def slots(node):
    """Every (container, key) in a document, but only the start of long lists of numbers."""
    for key in node if isinstance(node, dict) else range(len(node) if len(node) < 50 else 1):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


WORDS = "age job low group ordinal numeric categorical str bool uint8 object 5% time up category years"
SCALARS = st.sampled_from(WORDS.split()) | st.booleans() | st.integers() | st.floats() | st.dates()
KEYS = st.sampled_from(["from", "to", "left", "right", "name"])
JUNK = st.recursive(SCALARS, lambda part: st.lists(part, max_size=3) | st.dictionaries(KEYS, part), max_leaves=4)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(random=st.randoms(use_true_random=True), junk=st.none() | JUNK)
def test_any_edit_loads_whole_or_is_refused(path, random, junk):
    document = tomllib.loads(VERSION_1.read_text(encoding="utf-8"))
    container, key = random.choice(list(slots(document)))
    if junk is None:
        del container[key]
    else:
        container[key] = junk
    path.write_text(tomli_w.dumps(document), encoding="utf-8")
    try:
        schema = Schema.load(path)
    except CfsolveError:
        return
    assert str(reloaded(schema, path)) == str(schema)
    assert Schema.load(path).features == schema.features


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("cfsolve.schema.file.read.MAX_SCHEMA_BYTES", 10)
    (tmp_path / "schema.toml").write_text("not TOML at all")
    with pytest.raises(CfsolveError, match=r"toml': It has 15 bytes, and the limit is 10\. Merge"):
        Schema.load(tmp_path / "schema.toml")


@pytest.mark.parametrize("keywords", [{}, {"categorical": "x", "choices": {"x": [0.1]}, "rules": "x != 2.5"}])
@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.decimal128(9, 2))])
def test_decimals_are_restored(path, dtype, keywords):
    schema = Schema.infer(
        pd.DataFrame({"x": pd.Series([Decimal("0.10"), None, Decimal("2.50")], dtype=dtype)}), **keywords
    )
    assert schema["x"].permits(Decimal("2.5"), Decimal("0.1"))
    assert reloaded(schema, path) == schema
    assert Schema.load(path).dtypes == {"x": dtype}


@pytest.mark.parametrize("dtype", ["str", "object", "string", "string[python]"])
def test_text_columns_from_either_pandas_keep_their_missing_values(path, dtype):
    schema = edited(
        path,
        'name = "job"\nkind = "categorical"\ndtype = "str"',
        f'name = "job"\nkind = "categorical"\ndtype = "{dtype}"',
    )
    column = pd.Series(["clerk", None], dtype=schema.dtypes["job"])
    assert (column[0], column.isna().tolist()) == ("clerk", [False, True])
    assert reloaded(schema, path) == schema


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_that_windows_saved_again_loads(tmp_path, encoding):
    path, schema = tmp_path / "schema.toml", Schema.infer(pd.DataFrame({"town": ["Zürich", "Bern"]}))
    schema.save(path)
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert Schema.load(path) == schema
