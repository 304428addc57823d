"""The report says what it must, needs nothing else, and keeps the data's text as text."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cfsolve
from cfsolve.analysis.audit.report.formats import CHANGE, NUMBER, SHARE
from tests.analysis.audit.audit_cases import population, run, threshold_model

HOSTILE = '</title></svg><script>alert(1)</script><img src=x onerror="a">&amp;$x$\x1b[2J'


class Page(HTMLParser):
    def __init__(self, audit, folder, **keywords):
        super().__init__()
        self.tags, self.attributes, self.text, self.lines = [], [], "", []
        audit.to_html(folder / "audit.html", **keywords)
        self.feed((folder / "audit.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag == "polyline":
            self.lines.append(np.array([point.split(",") for point in dict(attributes)["points"].split()], float))

    def handle_data(self, data):
        self.text += data + "|"


def test_it_states_its_settings_and_limits(tmp_path):
    audit = run(3)
    page, header = Page(audit, tmp_path), audit.record.header
    for text in (
        header.model_hash,
        header.data_hash,
        "Most changes (k)|2|",
        "Target|1|",
        "Cost|range",
        f"cfsolve {cfsolve.__version__}",
        "increase only",
        "no claim of compliance",
        "Proved to have no allowed plan|19|",
    ):
        assert text in page.text
    assert not {"script", "link", "img", "iframe", "a"} & set(page.tags)
    assert not {"src", "href"} & dict(page.attributes).keys()
    assert page.tags.index("svg") < page.tags.index("table")


def test_each_curve_ends_at_its_groups_share_with_recourse(tmp_path):
    audit = run(3)
    lines = Page(audit, tmp_path).lines
    drawn = [(line[0, 1] - line[-1, 1]) / 100 for line in lines]
    assert drawn == pytest.approx(audit.by_group["recourse_low"].tolist(), abs=1e-3)


def test_no_table_shows_burden_without_the_share_that_has_no_recourse(tmp_path):
    run(3, other_costs=["mad"]).to_html(tmp_path / "audit.html")
    tables = [part.partition("</table>")[0] for part in (tmp_path / "audit.html").read_text().split("<table")[1:]]
    with_burden = [table for table in tables if any(word in table for word in ("burden", "Ratio", "CERScore"))]
    assert len(with_burden) == 3
    assert all("No recourse" in table for table in with_burden)


def test_undecided_rows_show_as_ranges_and_bands(tmp_path):
    page = Page(run(3, backend="cpsat", time_limit=0), tmp_path)
    assert "left 37 of them undecided" in page.text
    assert "0.0% to 100.0%" in page.text
    assert "polygon" in page.tags


def test_names_and_values_stay_text(tmp_path):
    rows = pd.DataFrame({HOSTILE: [1, 2, 3, 9], f"s{HOSTILE}": [0, 1, 0, 1]}, index=[f"{HOSTILE}{i}" for i in range(4)])
    model = threshold_model(rows.columns, [1, 3], 4.5)
    model.classes_ = np.array(["no", HOSTILE])
    groups = pd.Series([HOSTILE, "b"] * 2, index=rows.index, name=rows.columns[1])
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, groups, HOSTILE, other_costs="mad", n_jobs=1)
    page = Page(audit, tmp_path)
    assert not {"script", "img"} & set(page.tags)
    assert page.text.count(HOSTILE[:-4]) > 10
    assert "\x1b" not in page.text + repr(audit)
    assert "<script" not in audit._repr_html_()


@pytest.mark.parametrize("case", ["nobody denied", "no recourse", "one group", "many groups", "nothing free"])
def test_extremes_have_a_report(tmp_path, case):
    model, data, rows = population()
    audit, text = {
        "nobody denied": (lambda: run(rows=rows[model.predict(rows) == 1]), "rows is denied"),
        "no recourse": (lambda: run(k=0), "nobody has recourse"),
        "one group": (lambda: run(sensitive=["all"] * 90), "all|"),
        "many groups": (lambda: run(sensitive=["job", "age"]), "smallest groups"),
        "nothing free": (
            lambda: cfsolve.audit(cfsolve.Explainer(model, data).restrict(mutable=["job"]), rows, "job", 1, n_jobs=1),
            "nobody has recourse",
        ),
    }[case]
    page = Page(audit(), tmp_path)
    assert text in page.text
    assert "|nan" not in page.text
    assert not any("nan" in (value or "") for _, value in page.attributes)


def test_figures_are_not_rounded_to_a_false_claim():
    assert [SHARE.one(share) for share in (0, 1e-4, 0.25, 1 - 1e-4, 1)] == [
        "0.0%",
        "0.01%",
        "25.0%",
        "99.99%",
        "100.0%",
    ]
    assert NUMBER.span(0.5 - 1e-7, 0.5) == "0.5"
    assert (NUMBER.one(5.5e-05), CHANGE.one(3041.0)) == ("0.000055", "+3040")
    assert NUMBER.span(0.25, np.inf) == "at least 0.25"
    assert CHANGE.span(-np.inf, 0.25) == "at most +0.25"
    assert CHANGE.span(-np.inf, np.inf) == "unbounded"


def test_the_verdict_comes_first_and_the_method_last(tmp_path):
    audit = run(3, control_features="savings")
    text = Page(audit, tmp_path, against=run(3, 1)).text
    order = [audit.findings[0], "Gaps from", "Gaps among", "from the baseline", "allowed to change|", "Model hash"]
    places = [text.index(part) for part in order]
    assert places == sorted(places)
    assert all(finding in text for finding in audit.findings)


def test_it_takes_the_users_words(tmp_path):
    words = {"outcome_labels": ("hired", "passed over"), "group_labels": {"cook": HOSTILE}}
    page = Page(run(3), tmp_path, title=HOSTILE, model_name="Screen 2", **words)
    for text in ("Model: Screen 2", "Hired|", "Passed over|", f"job = {HOSTILE[:-4]}"):
        assert text in page.text
    assert "job = cook" not in page.text
    assert "script" not in page.tags


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"group_labels": {"cok": "chef"}}, "Did you mean 'cook'"),
        ({"group_labels": {"jb": {"cook": "chef"}}}, "Did you mean 'job'"),
        ({"group_labels": ["chef"]}, "Give a dict"),
        ({"outcome_labels": "ok"}, "two words"),
        ({"against": "old.jsonl"}, "load_record"),
    ],
)
def test_bad_words_are_refused(tmp_path, keywords, message):
    with pytest.raises(cfsolve.CfsolveError, match=message):
        run(3).to_html(tmp_path / "audit.html", **keywords)


def test_the_typical_plan_is_that_of_the_median_cost(tmp_path):
    rows = pd.DataFrame({"pay": [1, 4, 2, 9]})
    schema = cfsolve.Schema.infer(rows, labels={"pay": "monthly pay"}, units={"pay": "EUR"})
    audit = cfsolve.audit(cfsolve.Explainer(threshold_model(["pay"], [1], 5.5), schema), rows, ["a"] * 4, 1)
    assert "monthly pay from 2 to 6 EUR" in Page(audit, tmp_path).text


def test_the_plot_divides_each_group_by_outcome():
    audit = run(3)
    ax = audit.plot(Figure().subplots(), group_labels={"cook": r"$\cook$"})
    accepted, recovering, locked = ([bar.get_width() for bar in bars] for bars in ax.containers)
    assert accepted == pytest.approx(1 - audit.by_group["denial_rate_low"].to_numpy())
    assert locked == pytest.approx(audit.by_group["locked_out_low"].to_numpy())
    assert np.sum([accepted, recovering, locked], axis=0) == pytest.approx(1)
    ax.figure.draw_without_rendering()  # It raises if a label is read as mathematics.
