"""`cfsolve demo` from a fresh copy of the package: with compilation, and again with the cache."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cfsolve
from experiments import models, report


def install(folder: Path, read_only: bool) -> None:
    source = Path(cfsolve.__file__).parent
    shutil.copytree(source, folder / "cfsolve", ignore=shutil.ignore_patterns("__pycache__"))
    if read_only:
        # Permissions do not stop an administrator; a file in the cache folder's place stops everyone.
        for package in {module.parent for module in folder.rglob("*.py")}:
            (package / "__pycache__").touch()


def demo(folder: Path) -> str:
    environment = os.environ | {"HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", "from cfsolve.cli import main; main()", "demo"]
    return subprocess.check_output(command, cwd=folder, env=environment, stderr=subprocess.STDOUT, text=True)


def notice(output: str) -> str:
    return next((line.strip() for line in output.splitlines() if "compil" in line.lower()), "nothing")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    report.start_table("Install", "Run", "Time", "Says about compiling")
    for kind in ["writable", "read-only"]:
        with tempfile.TemporaryDirectory() as folder:
            install(Path(folder), read_only=kind == "read-only")
            for run in ["first", "second"]:
                output, seconds = models.timed(demo, Path(folder))
                report.line(kind, run, report.duration(seconds), notice(output))
    report.print_setting()


if __name__ == "__main__":
    main()
