"""The printed schema."""

import numpy as np
import pandas as pd
import pytest

from cfsolve import Schema


def line_of(schema, start):
    return next(line for line in str(schema).splitlines() if line.strip().startswith(start))


def test_it_says_what_may_change_and_how(people):
    schema = Schema.infer(
        people,
        immutable="job",
        increase_only="age",
        max_change={"age": "10%"},
        units={"debt": "EUR"},
        steps={"years": 100},
        rules="debt <= income",
    )
    assert line_of(schema, "age").endswith("20 to 65 in steps of 1; increase only; by at most 10%")
    assert line_of(schema, "debt ").endswith("0.1 to 400 EUR in steps of 0.1")
    assert line_of(schema, "job").endswith("immutable")
    assert line_of(schema, "savings").endswith("low < mid < high")
    assert "no multiple of the step 100" in line_of(schema, "years")
    assert "debt <= income" in str(schema)


def test_it_points_out_identifiers_codes_and_heavy_tails():
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "serial": np.arange(500) + 1000,
            "region": random.integers(1, 6, 500),
            "wealth": random.lognormal(0, 2, 500),
            "age": random.integers(18, 80, 500),
            "price": random.choice(10**6, 500, replace=False),
        }
    )
    schema = Schema.infer(data)
    assert ": serial." in line_of(schema, "Likely identifiers")
    assert ": region." in line_of(schema, "Whole numbers")
    assert ": wealth." in line_of(schema, "Heavy tails")
    assert "Notes" not in str(schema.restrict(mutable=["age", "price"]))


def test_users_text_stays_text():
    text = "<b>\x1b[2J{x}"
    data = pd.DataFrame({text: [text, "a"], "n": [1, 2]})
    schema = Schema.infer(data, labels={"n": text}, units={"n": text}, rules=f"`{text}` == 'a'")
    assert str(schema).count("<b>\\x1b[2J{x}") == schema._repr_html_().count("&lt;b&gt;\\x1b[2J{x}") == 5
    assert "\x1b" not in str(schema) + schema._repr_html_()


@pytest.mark.parametrize("form", ["{:.2f}%", "${:,.0f}", "{:.0f}", "{:.1f} EUR"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_it_points_out_amounts_held_as_text(form, repeats):
    amounts = [form.format(value) for value in np.linspace(1, 5000, 60)]
    data = pd.DataFrame({"amount": amounts, "grade": ["1", "2", "3"] * 20, "code": [f"0{i % 20}" for i in range(60)]})
    assert ": amount." in line_of(Schema.infer(pd.concat([data] * repeats)), "Text that looks like amounts")
