"""Loading model files."""

from pathlib import Path
from typing import Any


def load_model(path: Path, allow_pickle: bool = False) -> Any:
    import skops.io

    known = [name for name in skops.io.get_untrusted_types(file=path) if name.startswith(("sklearn.", "numpy."))]
    return skops.io.load(path, trusted=known)
