"""Runs the examples of docstrings and of the manual."""

import doctest

import sklearn

from cfsolve.support.compat import release

# Older libraries fit other models and print other tables, so there the examples need only run.
OUTPUT_IS_COMPARED = release(sklearn.__version__) >= (1, 10)


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return not OUTPUT_IS_COMPARED or super().check_output(want, got, optionflags)


def assert_examples_run(text, name, namespace):
    examples = doctest.DocTestParser().get_doctest(text, namespace, name, name, 0)
    report = []
    runner = doctest.DocTestRunner(Checker(), optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert not runner.run(examples, out=report.append, clear_globs=False).failed, "".join(report)
    namespace.update(examples.globs)
