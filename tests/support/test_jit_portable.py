"""Kernels that were saved as portable code are not compiled on another processor."""

import os
import subprocess
import sys

KERNELS = """
from cfsolve.support.jit import entry_point


@entry_point
def doubled(value):
    return 2 * value
"""
SAVE = "from cfsolve.support.jit_portable import save_portable_kernels; save_portable_kernels()"


def run(folder, code="", **settings):
    """Call the kernel in a new process, and say whether it came from the cache."""
    (folder / "kernels.py").write_text(KERNELS)
    call = f"import sys; sys.path.append({str(folder)!r}); from kernels import doubled; assert doubled(2) == 4"
    command = [sys.executable, "-c", f"{call}; print(bool(doubled.stats.cache_hits)); {code}"]
    given = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | settings
    return subprocess.run(command, env=given, capture_output=True, text=True)


def test_another_processor_reads_the_portable_code(tmp_path):
    assert run(tmp_path, SAVE).stdout == "False\n"
    files = sorted((tmp_path / "cfsolve").iterdir())
    assert len(files) == 2
    # A processor with other features has another key.
    elsewhere = run(tmp_path, SAVE, NUMBA_CPU_FEATURES="")
    assert (elsewhere.stdout, elsewhere.stderr) == ("True\n", "")
    assert sorted((tmp_path / "cfsolve").iterdir()) == files


def test_a_cache_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "cfsolve").touch()
    assert "CfsolveError: Cannot save the solvers in" in run(tmp_path, SAVE).stderr
