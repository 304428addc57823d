"""Every public name explains itself, with an example that runs and prints what it shows."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import cfsolve
from tests.examples import assert_examples_run

NAMES = {name: getattr(cfsolve, name) for name in cfsolve.__all__ if not inspect.ismodule(getattr(cfsolve, name))}


def own_members(cls):
    """The public methods and properties that cfsolve defines, without those that come from the standard library."""
    for base in cls.__mro__:
        if base.__module__.startswith("cfsolve"):
            for name in vars(base):
                member = inspect.getattr_static(cls, name)
                member = getattr(member, "__func__", getattr(member, "func", getattr(member, "fget", member)))
                if not name.startswith("_") and inspect.isfunction(member):
                    yield f"{cls.__name__}.{name}", member


PUBLIC = NAMES | {name: member for cls in NAMES.values() if inspect.isclass(cls) for name, member in own_members(cls)}


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_has_an_example(name):
    assert doctest.DocTestParser().get_examples(inspect.getdoc(NAMES[name]))


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_spelt_out_and_described(name):
    text = inspect.getdoc(PUBLIC[name])
    assert text
    if inspect.isfunction(PUBLIC[name]) or name in ("Explainer", "Probability", "Between"):
        for parameter in inspect.signature(PUBLIC[name]).parameters.values():
            assert parameter.kind is not parameter.VAR_KEYWORD
            described = re.search(rf"^(\w+, )*{parameter.name}(, \w+)*( :|$)", text, re.MULTILINE)
            assert described or parameter.name in ("self", "cls"), parameter.name


@pytest.mark.parametrize("name", ["cfsolve", *(name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or ""))])
def test_examples_print_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_examples_run(inspect.getdoc(PUBLIC.get(name, cfsolve)), name, {"cfsolve": cfsolve})


def test_the_limits_are_public():
    assert cfsolve.limits.MAX_FEATURES > 0


def test_the_reference_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^::: cfsolve\.(\w+)", page, re.MULTILINE)) == set(NAMES)
