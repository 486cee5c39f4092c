"""Writing a result whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from smartair.errors import BadInput, Refused


def require_absent(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise Refused(f"{path} exists; write elsewhere, or pass --force")


def check_target(path: Path, overwrite: bool, source: Path | None = None) -> None:
    """Before any slow work. `writing` checks again."""
    if path.is_dir():
        raise BadInput(f"{path} is a folder; name a file")
    if source and source.exists() and path.exists() and path.samefile(source):
        raise Refused(f"{path} is the input; name another file")
    require_absent(path, overwrite)


@contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Write to the path that this yields; it takes the place of `path` once the block succeeds."""
    require_absent(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
