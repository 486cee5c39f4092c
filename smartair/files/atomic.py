"""Writing a result whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from smartair.errors import Refused


@contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Write to the path that this yields; it takes the place of `path` once the block succeeds."""
    if path.exists() and not overwrite:
        raise Refused(f"{path} exists; name another, or pass --force")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
