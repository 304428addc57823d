"""Defines `cfsolve demo`."""


def demo() -> None:
    """Advise declined loan applicants, on generated data."""
    from cfsolve.cli.loans import story
    from cfsolve.cli.output import say

    for paragraph in story():
        say(f"{paragraph}\n")
