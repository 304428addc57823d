"""Writing a file all at once, or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from cfsolve.errors import CfsolveError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path`. After a failure the old file is still whole."""
    try:
        target = Path(path).expanduser().resolve()
        if target.exists() and not target.is_file():
            raise OSError(0, "it is not a regular file")
        with TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise CfsolveError(f"Cannot write {str(path)!r}: {error.strerror or error}. Choose another path.") from error
