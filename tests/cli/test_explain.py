import shlex
import subprocess
import sys
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from typer.testing import CliRunner

from cfsolve import Between, Explainer, Probability, Schema
from cfsolve.cli import COMMANDS, build_app

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": RANDOM.integers(800, 9000, 300),
        "debt ratio": RANDOM.random(300).round(2),
        "region": RANDOM.choice(["EU", "NA", "None"], 300),
        "branch": RANDOM.choice(["007", "012", "100"], 300),
        "zip": RANDOM.choice(["10115", "20095"], 300),
        "owner": RANDOM.random(300) > 0.5,
    }
)
CODES = ["region", "branch", "zip"]
SCORE = X["income"] / 4000 - X["debt ratio"] + (X[CODES] == ["NA", "007", "10115"]).sum(axis=1) + X["owner"] / 2
Y = (SCORE > 2.2).astype(int)
EXPLAIN = "explain model.skops --data train.csv --rows rows.csv"
APP = build_app(COMMANDS)


def encoded(model, outcome=Y):
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((encoder, CODES), remainder="passthrough"), model).fit(X, outcome)


MODEL = encoded(DecisionTreeClassifier(max_depth=5, random_state=0))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(MODEL, "model.skops")
    X.assign(label=Y).to_csv("train.csv", index=False)
    X[:8].assign(key=[f"00{i}" for i in range(8)]).iloc[:, ::-1].to_csv("rows.csv", index=False)


def run(line, code=0):
    outcome = CliRunner().invoke(APP, shlex.split(line))
    assert outcome.exit_code == code, outcome.output
    return outcome.output


def assert_answers(line, results):
    run(f"{line} --output out.parquet")
    written, expected = pd.read_parquet("out.parquet").iloc[:, 1:], results.to_frame()
    assert written.columns.tolist() == expected.columns.tolist()
    assert expected["n_changes"].any()
    columns = ["status", "cost", "score_before"]
    pd.testing.assert_frame_equal(written[columns], expected[columns])


@pytest.mark.parametrize(
    ("options", "target", "keywords"),
    [
        ("--target 0 -k 2", 0, {"k": 2}),
        ("--minimize changes --jobs 1", None, {"minimize": "changes"}),
        ("--target 1 --at-least 0.9 --backend cpsat", Probability(1, at_least=0.9), {}),
    ],
)
def test_answers_are_those_of_python(options, target, keywords):
    assert_answers(f"{EXPLAIN} {options}", Explainer(MODEL, X).explain_many(X[:8], target, **keywords))


def test_a_repeated_target_names_several_classes():
    model = encoded(
        DecisionTreeClassifier(max_depth=4, random_state=0), pd.qcut(SCORE, 3, labels=list("CBA")).astype(str)
    )
    skops.io.dump(model, "model.skops")
    explainer, command = Explainer(model, X), f"{EXPLAIN} --target A --target C"
    assert_answers(command, explainer.explain_many(X[:8], ["A", "C"]))
    assert_answers(f"{command} --at-least 0.9", explainer.explain_many(X[:8], Probability(["A", "C"], 0.9)))
    assert "'E', which is not a class" in run(f"{command} --target E", code=2)


def test_a_regressor_takes_ends():
    model = encoded(DecisionTreeRegressor(max_depth=4), SCORE)
    skops.io.dump(model, "model.skops")
    assert "Use --between" in run(EXPLAIN, code=2)
    explainer = Explainer(model, X, "mad")
    assert_answers(f"{EXPLAIN} --cost mad --between -1 1", explainer.explain_many(X[:8], Between(-1, 1)))
    assert_answers(f"{EXPLAIN} --cost mad --at-least 3", explainer.explain_many(X[:8], Between(3)))


def test_further_models_and_plausibility_must_accept():
    other = encoded(DecisionTreeClassifier(max_depth=2, random_state=0))
    forest = encoded(IsolationForest(n_estimators=5, contamination=0.3, random_state=0))
    skops.io.dump(other, "other.skops")
    skops.io.dump(forest, "forest.skops")
    results = Explainer([MODEL, other], X, plausibility=forest).explain_many(X[:8], 1)
    assert_answers(f"{EXPLAIN} other.skops --plausibility forest.skops --target 1", results)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn"])
def test_native_categories_are_restored(library):
    frame = X.rename(columns={"debt ratio": "ratio"}).assign(zip=X["zip"].astype(int), region=" " + X["region"])
    frame.to_csv("train.csv", index=False)
    frame[:8].to_csv("rows.csv", index=False)
    frame = frame.astype(dict.fromkeys(CODES, "category"))
    if library == "xgboost":
        model = xgboost.XGBClassifier(n_estimators=4, max_depth=3, enable_categorical=True).fit(frame, Y)
        model.save_model(name := "model.json")
    elif library == "lightgbm":
        frame["branch"] = frame["branch"].cat.reorder_categories(["100", "012", "007"], ordered=True)
        model = lightgbm.LGBMClassifier(n_estimators=4, learning_rate=0.5, verbose=-1).fit(frame, Y)
        model.booster_.save_model(name := "model.txt")
    elif library == "catboost":
        options = {"cat_features": CODES, "one_hot_max_size": 5, "verbose": 0, "allow_writing_files": False}
        model = catboost.CatBoostClassifier(8, depth=4, thread_count=1, **options).fit(frame, Y)
        model.save_model(name := "model.cbm")
    else:
        model = HistGradientBoostingClassifier(max_iter=4, learning_rate=0.5).fit(frame, Y)
        skops.io.dump(model, name := "model.skops")
    results = Explainer(model, frame).explain_many(frame[:8], 1)
    data = "train.csv"
    if library == "xgboost" and not hasattr(model.get_booster(), "get_categories"):
        assert "order of the categories" in run(f"explain {name} --data train.csv --rows rows.csv --target 1", code=2)
        data += " --categorical " + ",".join(CODES)
    assert_answers(f"explain {name} --data {data} --rows rows.csv --target 1", results)
    run(f"schema {data} --model {name} -o schema.toml")
    assert_answers(f"explain {name} --schema schema.toml --rows rows.csv --target 1", results)


@pytest.mark.parametrize(("others", "header"), [("", "debt ratio"), ("", "Debt Ratio"), ("tree.skops", "debt_ratio")])
def test_a_lightgbm_file_keeps_the_spaces_in_names(others, header):
    frame = X[["income", "debt ratio"]].rename(columns={"income": "net_pay a year"})
    model = lightgbm.LGBMClassifier(n_estimators=4, learning_rate=0.5, verbose=-1).fit(frame, Y)
    model.booster_.save_model("model.txt")
    skops.io.dump(DecisionTreeClassifier(max_depth=2).fit(frame, Y), "tree.skops")
    frame.rename(columns={"debt ratio": header}).to_csv("train.csv", index=False)
    run(f"explain model.txt {others} --data train.csv --rows train.csv --target 1 --jobs 1 --changes changes.csv")
    assert set(pd.read_csv("changes.csv")["feature"]) == set(frame.columns)


def test_dates_reach_an_encoder_as_dates():
    frame = X[["income"]].assign(day=pd.to_datetime(np.where(X["owner"], "2024-01-31", "2024-02-29")))
    encoder = make_column_transformer((OneHotEncoder(), ["day"]), remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeClassifier(max_depth=4, random_state=0)).fit(frame, Y)
    skops.io.dump(model, "model.skops")
    frame.to_csv("train.csv", index=False)
    frame[:8].to_excel("rows.xlsx", index=False)
    results = Explainer(model, frame).explain_many(frame[:8], 1)
    assert_answers("explain model.skops --data train.csv --rows rows.xlsx --target 1", results)
    run("schema train.csv -o schema.toml")
    assert "the model has dates" in run("explain model.skops --schema schema.toml --rows rows.xlsx", 2)


def test_long_lines_are_read_and_too_many_columns_refused():
    Path("long.csv").write_text(f"amount,note\n1,{'x' * 200_000}\n2,short\n")
    assert "1 to 2" in run("schema long.csv")
    Path("wide.csv").write_text(",".join(f"column number {i}" for i in range(10_001)) + "\n" + "1," * 10_000 + "1\n")
    assert "the limit is 10,000" in run("schema wide.csv", 2)


def test_misplaced_arguments_are_named():
    assert "goes after --schema" in run("explain model.skops --data schema.toml --rows rows.csv", 2)
    assert "commas" in run(f"{EXPLAIN} --immutable income region", 2)


def test_a_schema_made_without_the_model_gets_its_category_dtypes():
    frame = X[["income", "region"]].astype({"region": "category"})
    model = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True).fit(frame, Y)
    model.save_model("model.ubj")
    run("schema train.csv -o schema.toml")
    if not hasattr(model.get_booster(), "get_categories"):
        assert "order of the categories" in run("explain model.ubj --schema schema.toml --rows rows.csv", code=2)
        run("schema train.csv --model model.ubj --categorical region -o schema.toml")
    results = Explainer(model, frame).explain_many(frame[:8], 1)
    assert_answers("explain model.ubj --schema schema.toml --rows rows.csv --target 1", results)


def test_a_schema_file_in_another_letter_case_gives_the_clean_answers():
    def schema(spelt):
        frame = X.assign(region=X["region"].map(spelt).astype("category")).rename(columns=spelt)
        return Schema.infer(
            frame,
            groups={"place": [spelt("branch"), spelt("zip")]},
            choices={spelt("region"): [spelt("EU"), spelt("NA")]},
            transitions={spelt("region"): {spelt("None"): [spelt("EU")]}},
            rules=[f"if {spelt('region')} == '{spelt('NA')}' then `{spelt('debt ratio')}` <= 0.2"],
        )

    schema(str.swapcase).save("schema.toml")
    results = Explainer(MODEL, schema(str)).explain_many(X[:8], 1)
    assert_answers("explain model.skops --schema schema.toml --rows rows.csv --target 1 --record record.jsonl", results)
    run("verify record.jsonl model.skops")


def test_catboost_s_target_statistics_get_their_own_spelling():
    def save(regions):
        frame = X[["income"]].assign(region=regions)
        options = {"cat_features": ["region"], "verbose": 0, "allow_writing_files": False, "thread_count": 1}
        catboost.CatBoostClassifier(8, depth=3, **options).fit(frame, Y).save_model("model.cbm")
        return frame

    frame = save(" " + X["region"])
    frame.to_csv("train.csv", index=False)
    run("schema train.csv --model model.cbm -o schema.toml")
    assert Schema.load("schema.toml") == Schema.infer(frame)
    run("schema train.csv -o schema.toml")
    assert "where the model has ' " in run("explain model.cbm --schema schema.toml --rows train.csv", 2)
    save(X["region"].str.lower())
    assert "to the model. Spell this column" in run("schema train.csv --model model.cbm", 2)


def test_a_model_without_names_takes_the_data_in_order():
    frame = X[["income", "debt ratio"]]
    model = DecisionTreeClassifier(max_depth=3).fit(frame.to_numpy(), Y)
    skops.io.dump(model, "model.skops")
    assert "--drop" in run(EXPLAIN, code=2)
    assert_answers(f"{EXPLAIN} --drop region,branch,zip,owner,label", Explainer(model, frame).explain_many(frame[:8]))


def test_a_float32_schema_gets_float32_rows():
    frame = X.astype({"debt ratio": "float32"})
    schema = Schema.infer(frame, max_change={"debt ratio": 0.1})
    schema.save("schema.toml")
    results = Explainer(MODEL, schema).explain_many(frame[:8])
    assert_answers("explain model.skops --schema schema.toml --rows rows.csv", results)


def test_options_give_the_schema_of_the_keywords():
    run(
        "schema train.csv --model model.skops -o schema.toml --immutable Owner --increase-only income "
        "--decrease-only 'debt ratio' --bounds income=1000: --max-change income=25% --step income=50 "
        "--choices region=eu,NA --transition region=None:EU --ordinal branch=100,012,007 --weight zip=2 "
        "--fillable income,zip --label income=pay --unit income=EUR --rule 'income >= old(income) + 100'"
    )
    assert Schema.load("schema.toml") == Schema.infer(
        X,
        immutable=["owner"],
        increase_only=["income"],
        decrease_only=["debt ratio"],
        bounds={"income": (1000, None)},
        max_change={"income": "25%"},
        steps={"income": 50},
        choices={"region": ["EU", "NA"]},
        transitions={"region": {"None": ["EU"]}},
        ordinal={"branch": ["100", "012", "007"]},
        weights={"zip": 2},
        fillable=["income", "zip"],
        labels={"income": "pay"},
        units={"income": "EUR"},
        rules=["income >= old(income) + 100"],
    )


def test_a_saved_schema_can_be_narrowed():
    Schema.infer(X).save("schema.toml")
    results = Explainer(MODEL, X).restrict(mutable=["region"], choices={"region": ["NA"]}).explain_many(X[:8], 1)
    line = "explain model.skops --schema schema.toml --rows rows.csv --target 1 --mutable region --choices region=NA"
    assert_answers(line, results)
    assert "--steps shapes a schema" in run(f"{line} --step income=5", code=2)


def test_candidates_find_their_rows_however_the_keys_are_typed():
    X[:3].assign(key=["007", "8", "A9"]).to_csv("rows.csv", index=False)
    X[:2].assign(key=[7, 8]).to_excel("answers.xlsx", index=False)
    run("compare model.skops --data train.csv --rows rows.csv --id key --candidates answers.xlsx -o out.parquet")
    graded = pd.read_parquet("out.parquet").set_index("key")["verdict"]
    assert graded.to_dict() == {"007": "invalid", "8": "invalid", "A9": "no_answer"}


def test_a_group_of_dummies_can_be_the_sensitive_feature():
    frame = pd.get_dummies(X[["income", "region"]])
    skops.io.dump(DecisionTreeClassifier(max_depth=3).fit(frame, Y), "model.skops")
    frame.to_csv("train.csv", index=False)
    run("audit model.skops --data train.csv --rows train.csv --sensitive Region --reference region_eu -o out.csv")
    assert pd.read_csv("out.csv")["n"].tolist() == X["region"].value_counts().sort_index().tolist()


def test_the_key_is_carried_through_and_the_record_verifies():
    run(f"{EXPLAIN} --id key -o out.csv --changes changes.csv --record record.json")
    assert pd.read_csv("out.csv", dtype=str)["key"].tolist() == [f"00{i}" for i in range(8)]
    assert len(pd.read_csv("changes.csv")) == pd.read_csv("out.csv")["n_changes"].sum() > 0
    run("verify record.json model.skops")


def test_printed_text_stays_text():
    X[:1].assign(key="\x1b[2J[bold]x").to_csv("rows.csv", index=False)
    printed = run(f"{EXPLAIN} --id key")
    assert r"key \x1b[2J[bold]x: optimal" in printed


def test_a_remark_on_the_question_is_printed_once():
    assert run(EXPLAIN).count("Name the fixed ones with --immutable.") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target good", "not a class of the model. Use one of 0, 1"),
        ("--at-least 0.5", "Give --target"),
        ("--target 1 --between 0 1 --at-most 1", "--between sets both ends"),
        ("--immutable incom", "Did you mean 'income'"),
        ("--bounds income", "NAME=LOW:HIGH"),
        ("--rule 'income >'", "rule"),
        ("--id kye", "--id names 'kye'"),
        ("-k -1", "k is -1"),
        ("--schema schema.toml", "Give one of --data"),
        ("--rows absent.csv", "Cannot read 'absent.csv'"),
        ("-o out.txt", ".parquet"),
        ("-o absent/out.csv", "Cannot write"),
        ("-o ./rows.csv", "is an input"),
        ("-o link.csv", "is an input"),
        ("-o out.csv --changes out.csv", "same name"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(options, message):
    Path("link.csv").symlink_to("train.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(f"{EXPLAIN} {options}", code=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_schema_that_the_model_would_misread_is_refused():
    run("schema train.csv -o schema.toml")
    assert "'zip' the schema has amounts" in run("explain model.skops --schema schema.toml --rows rows.csv", code=2)


def test_the_demo_proves_its_answers():
    printed = run("demo")
    assert (printed.count("  optimal: "), printed.count("  infeasible: ")) == (3, 1)
    assert "already gets" not in printed


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "cfsolve", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "explain" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "numba"}


def test_each_answer_shows_its_derived_columns_and_then_the_models_output():
    data = X[["income"]].assign(double=2 * X["income"], triple=3 * X["income"])
    skops.io.dump(DecisionTreeClassifier(max_depth=1).fit(data, data["income"] > 4000), "model.skops")
    data.to_csv("train.csv", index=False)
    data[:2].to_csv("rows.csv", index=False)
    line = f"{EXPLAIN} --derived double=2*income --derived triple=3*income --backend genetic"
    printed = CliRunner().invoke(APP, shlex.split(line)).stdout
    assert [printed.count(start) for start in ("So double:", "So triple:", "Model:")] == [2, 2, 2]
