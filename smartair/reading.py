"""Reading a person's file, up to a limit."""

from pathlib import Path

from smartair.errors import BadInput


def read_limited(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe states no size, so what is read is bounded too.
            if path.stat().st_size <= limit and len(data := file.read(limit + 1)) <= limit:
                return data
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    raise BadInput(f"{path} is larger than the limit of {limit // 10**6} MB")
