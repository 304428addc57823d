"""`cfsolve warm-up` without a model."""

import pytest
from typer.testing import CliRunner

from cfsolve.cli import COMMANDS
from cfsolve.cli.app import build_app
from cfsolve.support.jit_cache import CACHES


@pytest.mark.slow
def test_every_kernel_is_called_before_it_is_saved(monkeypatch):
    uncalled = []

    def save():
        ours = (cache for cache in CACHES if cache.function.__module__.startswith("cfsolve."))
        uncalled.append([cache.function.__name__ for cache in ours if not cache.signatures])

    monkeypatch.setattr("cfsolve.support.jit_portable.save_portable_kernels", save)
    assert CliRunner().invoke(build_app(COMMANDS), ["warm-up"]).exit_code == 0
    assert uncalled[-1] == []
