"""Defines the command line. Command modules import pandas and the solvers only once they run, so help is quick."""

import gc

from cfsolve.cli.app import build_app

# Each is the function of that name in the module of that name, unless it is given as "module:function".
COMMANDS = [
    "demo",
    "schema",
    "explain",
    "recourse:reasons",
    "recourse:advise",
    "recourse:alternatives",
    "recourse:frontier",
    "recourse:safe_ranges",
    "recourse:diagnose",
    "audit",
    "effect",
    "compare",
    "verify",
    "warm_up",
]


def main() -> None:
    # Importing the libraries makes many objects that stay, and scanning them again and again slows a short run.
    gc.set_threshold(100_000)
    try:
        build_app(COMMANDS)(prog_name="cfsolve")
    finally:
        gc.freeze()
