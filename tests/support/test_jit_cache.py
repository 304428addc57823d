"""Compiled kernels are reused while nothing in them changed, and a cache in any state is no error."""

import sys

import numba
import pytest

from cfsolve.support.jit import entry_point, kernel

STEP = 1


@kernel
def stepped(value):
    return value + STEP


def twice_stepped(value):
    return 2 * stepped(value)


def once_stepped(value):
    return value + STEP


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "cfsolve"


def run(function):
    """What a fresh entry point returns for 1, and whether it came from the cache."""
    entry = entry_point(function)
    return entry(1), bool(entry.stats.cache_hits)


def test_a_kernel_is_compiled_once(folder):
    assert [run(twice_stepped), run(twice_stepped)] == [(4, False), (4, True)]


def test_a_changed_constant_is_compiled_in(folder, monkeypatch):
    run(twice_stepped)
    assert run(once_stepped) == (2, False)
    monkeypatch.setattr(sys.modules[__name__], "STEP", 5)
    assert run(once_stepped) == (6, False)
    assert not run(twice_stepped)[1]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-20], lambda data: data[::-1]])
def test_a_damaged_file_is_compiled_again(folder, damage):
    run(once_stepped)
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [run(once_stepped), run(once_stepped)] == [(2, False), (2, True)]


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.touch()
    assert [run(once_stepped), run(once_stepped)] == [(2, False), (2, False)]


def test_a_full_disk_leaves_no_file(folder, monkeypatch):
    def fail(path, data):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", fail)
    assert run(once_stepped) == (2, False)
    assert not list(folder.iterdir())


def test_a_users_own_numba_code_is_left_alone():
    without_module = {}
    exec("def add_one(value): return value + 1", without_module)
    assert numba.njit(without_module["add_one"])(1) == 2
