import os

import pytest

# The models are tiny, so thread pools only slow them. This must precede the libraries' imports.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

pytest.register_assert_rewrite("tests.oracle", "tests.cases")
