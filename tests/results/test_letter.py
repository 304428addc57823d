"""The applicant's letter."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.results.letters.filters import about, number, words

DATA = pd.DataFrame(
    [(debt, job == "clerk", job == "cook") for debt in range(0, 30_001, 1000) for job in ("clerk", "cook", "none")],
    columns=["debt", "job_clerk", "job_cook"],
).astype({"debt": float})
ROW = {"debt": 25000.123456, "job_clerk": False, "job_cook": False}
COOK = ROW | {"job_cook": True}
DECISIONS = np.where(DATA["debt"].between(5000, 12000) & DATA["job_cook"], "approved", "declined")
MODEL = DecisionTreeClassifier().fit(DATA, DECISIONS)


def explainer(model=MODEL, label="your debt", **keywords):
    wording = {"labels": {"debt": label}, "units": {"debt": "$"}}
    given = {"steps": {"debt": 1000}, "fillable": ["debt"], "decrease_only": ["debt"]} | keywords
    return cfsolve.Explainer(model, cfsolve.Schema.infer(DATA, **wording, **given))


def with_ranges(row, **keywords):
    asked = explainer(**keywords)
    plan = asked.explain(row, "approved")
    return plan.to_text(asked.safe_ranges(plan))


def test_a_letter_gives_the_outcome_the_reasons_and_then_the_plan():
    assert with_ranges(COOK).splitlines() == [
        'We have assessed your details, and the outcome is "declined".',
        "",
        "This counted against you:",
        "- your debt (about $25,000, too high)",
        "",
        'If your other details stayed the same, the outcome would be "approved" with this change:',
        "- Lower your debt from about $25,000 to $12,000. "
        "Anything from $5,000 to $12,000 (in steps of $1,000) would do.",
    ]


def test_a_short_range_is_listed():
    assert "to $12,000. Alternatively, $11,000 would do." in with_ranges(COOK, bounds={"debt": (11_000, None)})


def test_leeway_comes_only_from_the_plans_own_ranges():
    asked = explainer()
    plan = asked.explain(ROW, "approved")
    assert "Anything" not in plan.to_text()
    with pytest.raises(cfsolve.CfsolveError, match="another plan"):
        asked.explain(COOK, "approved").to_text(asked.safe_ranges(plan))


@pytest.mark.parametrize(
    ("row", "options", "sentence"),
    [
        (ROW, {}, '- Change job from something other than "clerk" or "cook" to "cook".'),
        (COOK | {"debt": 6000}, {}, 'the outcome is "approved". No change is needed.'),
        (ROW, {"k": 1}, 'would not be "approved" after any one of them alone.'),
        (ROW, {"backend": "genetic", "max_evaluations": 2}, "but there may be some"),
        (COOK, {"target": None}, 'the outcome would be "approved" with'),
        (COOK, {"target": cfsolve.Probability("approved", 0.7)}, '"approved" is 0%. It needs to be at least 70%.'),
    ],
)
def test_each_kind_of_result(row, options, sentence):
    assert sentence in explainer().explain(row, **{"target": "approved"} | options).to_text()


def test_a_row_without_a_plan_gets_its_reasons():
    text = explainer(immutable=["debt"]).explain(COOK, "approved").to_text()
    assert "- your debt (about $25,000)\n\nWe checked every change that we could suggest, alone and in comb" in text


def test_a_score_that_falls_short_is_not_rounded_up_to_the_target():
    model = LinearRegression().fit(DATA, 625.0001 - DATA["debt"] / 1000)
    text = explainer(model).explain(ROW, cfsolve.Between(low=600)).to_text()
    assert re.search(r"your score is about 599\.9\d+\. It needs to be at least 600\.", text)


def test_a_fill_is_a_condition():
    model = DecisionTreeClassifier().fit(DATA.assign(debt=DATA["debt"].mask(DATA["debt"] == 0)), DECISIONS)
    assert with_ranges(COOK | {"debt": np.nan}, model=model).endswith(
        "We have no record of your debt. "
        "If that turned out to be anywhere from $5,000 to $12,000 (in steps of $1,000), "
        'and your other details stayed the same, the outcome would be "approved".'
    )


def test_codes_of_classes_can_be_named():
    plan = explainer(DecisionTreeClassifier().fit(DATA, (DECISIONS == "approved") * 1)).explain(COOK, 1)
    assert "the outcome is class 0." in plan.to_text()
    assert 'would be "granted"' in plan.to_text(outcomes={1: "granted", 0: "refused"})


def test_labels_cannot_control_a_terminal_or_be_run():
    text = explainer(label="\x1b[2J{{ 6 * 7 }}").explain(ROW, "approved").to_text()
    assert "\\x1b[2J{{ 6 * 7 }}" in text


def test_a_schema_that_restricts_nothing_gives_no_letter():
    asked = explainer(decrease_only=[])
    for result in asked.explain(ROW, "approved"), *asked.alternatives(COOK | {"debt": 0}, "approved"):
        with pytest.raises(cfsolve.CfsolveError, match=r"Schema\.suggest"):
            result.to_text()


@pytest.mark.parametrize(
    "restriction",
    [{"immutable": ["job"]}, {"bounds": {"debt": (1000, None)}}, {"max_change": {"debt": 9}}, {"rules": ["debt > 0"]}],
)
def test_any_restriction_allows_a_letter(restriction):
    assert explainer(decrease_only=[]).restrict(**restriction).explain(COOK, "approved").to_text()


def test_a_loaded_result_is_given_its_reasons(tmp_path):
    asked = explainer()
    result = asked.explain(COOK, "approved")
    result.save(tmp_path / "result.jsonl")
    for loaded in cfsolve.load_record(tmp_path / "result.jsonl")[0], pickle.loads(pickle.dumps(result)):
        assert loaded.to_text(reasons=asked.reasons(loaded.row, "approved")) == result.to_text()
        with pytest.warns(UserWarning, match="gives no reasons"):
            assert "against you" not in loaded.to_text()
    with pytest.raises(cfsolve.CfsolveError, match="another row"):
        result.to_text(reasons=asked.reasons(COOK | {"debt": 20_000}, "approved"))


def test_a_refitted_model_gives_no_reasons_for_an_earlier_result():
    model = DecisionTreeClassifier().fit(DATA, DECISIONS)
    result = explainer(model).explain(COOK, "approved")
    model.fit(DATA, DECISIONS[::-1])
    with pytest.warns(UserWarning, match="has changed"):
        result.to_text()


def written(tmp_path, source, name="letter.txt", **keywords):
    (tmp_path / name).write_bytes(source if isinstance(source, bytes) else source.encode())
    return explainer(**keywords).explain(COOK, "approved").to_text(template=tmp_path / name)


def test_a_template_in_another_language_formats_its_own_numbers(tmp_path):
    source = """{% for change in changes %}
Höchstens {{ change.new | number(2, thousands=".", point=",") }} {{ change.unit }}, nicht {{ change.old | round(1) }}.
{% endfor %}"""
    assert written(tmp_path, source) == "Höchstens 12.000,00 $, nicht 25000.1."


def test_a_template_can_wrap_the_default_and_is_read_again_once_edited(tmp_path):
    assert written(tmp_path, "{{ status }}") == "optimal"
    assert written(tmp_path, 'Dear no. {{ id }},\n{% include "default" %}').startswith("Dear no. 0,\nWe have assessed")


def test_a_page_escapes_the_users_text(tmp_path):
    assert written(tmp_path, "<p>{{ reasons[0].label }}</p>", "letter.html", label="<b>") == "<p>&lt;b&gt;</p>"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{% if not status %}{{ reason }}{% endif %}", "no variable 'reason'.*'reasons'"),
        ("a\n{% for %}", "Line 2 of the template .* not valid Jinja"),
        ("a\nb\n{{ changes[0].nwe }}", "Line 3 of .*nwe"),
        ("{{ outcome | number }}", "takes a number, but got 'declined'"),
        ("{{ outcome.__class__ }}", "SecurityError"),
        ("{{ changes.pop() }}", "SecurityError"),
        ('{% include "letter.txt" %}', "TemplateNotFound"),
        (b"H\xf6chstens", "not UTF-8"),
        (" \n", "no text in the template"),
    ],
)
def test_a_faulty_template_is_refused(tmp_path, source, message):
    with pytest.raises(cfsolve.CfsolveError, match=message):
        written(tmp_path, source)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (words(13600, "$"), "$13,600"),
        (words(-1234.5, "€"), "-€1,234.50"),
        (words(1, "months"), "1 month"),
        (words(1, "inquiries a year"), "1 inquiry a year"),
        (words(1999), "1999"),
        (about(219.1333, "months"), "about 219 months"),
        (about(219.1333, "months", beside=219), "about 219.1 months"),
        (about(0.0123456), "about 0.0123"),
        (number(-0.004, 2), "0.00"),
    ],
)
def test_numbers_read_as_people_write_them(text, expected):
    assert text == expected


def test_a_letter_says_what_follows_from_the_plan():
    data = pd.DataFrame([(debt, income) for debt in range(1, 30) for income in (30, 70)], columns=["debt", "income"])
    data["share"] = data["debt"] / data["income"]
    model = DecisionTreeClassifier().fit(data[["share"]], data["share"] < 0.35)
    schema = cfsolve.Schema.infer(data, derived={"share": "debt / income"}, immutable=["income"])
    text = cfsolve.Explainer(model, schema).explain({"debt": 20, "income": 30, "share": 2 / 3}, True).to_text()
    assert "- debt (20, too high)\n- income (30)\n" in text
    assert text.endswith("As a result, share would go from about 0.667 to about 0.333.")


def test_a_template_may_be_utf_16(tmp_path):
    assert written(tmp_path, "Grüße\r\n{{ outcome }}".encode("utf-16")) == "Grüße\ndeclined"


def test_spaces_after_a_tag_add_no_lines(tmp_path):
    assert written(tmp_path, "a\n{# note #} \n  {% if changes %}\t\nb\n{% endif %}  \nc") == "a\nb\nc"
