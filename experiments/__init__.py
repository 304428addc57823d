"""The scripts behind the manual's tables. Run them as `python -m experiments.NAME`."""

import os

# Every library gets one thread. Set here, since thread pools read these when they load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")
