"""A run's record: one SQLite file, which needs no clean close. docs/files.md describes the tables."""

import io
import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from smartair.blocks import Poses, Pressures
from smartair.encoding import to_json
from smartair.errors import BadInput, NotFound
from smartair.settings import Document

FORMAT = 1
FILE, FIELD_FILE, LIVE_FILE = "run.sqlite", "field.nc", "live.nc"
STREAMS: dict[str, type[Pressures | Poses]] = {"pressures": Pressures, "poses": Poses}
SUMMARY = ("id", "kind", "name", "state", "reason", "simulated", "submitted", "estimated_s")
SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE files (owner TEXT NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (owner, name));
CREATE TABLE entries (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, details TEXT NOT NULL);
CREATE INDEX entries_by_kind ON entries (kind);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, segment INTEGER NOT NULL, stream TEXT NOT NULL, data BLOB NOT NULL
);
CREATE INDEX blocks_by_segment ON blocks (segment);
"""


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Store:
    """One writer at a time, and any number of readers. Each method commits before it returns."""

    def __init__(self, folder: Path, write: bool = False) -> None:
        self.folder, self._write, path = folder, write, folder / FILE
        if not path.is_file():
            raise NotFound(f"there is no run at {folder}")
        uri = f"{path.resolve().as_uri()}?mode={'rw' if write else 'ro'}"
        self._db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        try:
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise BadInput(
                    f"the run {folder.name} has format {version}, "
                    f"and this smartair reads up to {FORMAT}: upgrade it"
                )
            self.meta: dict[str, Any] = {k: json.loads(v) for k, v in self._db.execute("SELECT * FROM meta")}
            if write:
                self._db.execute("PRAGMA journal_mode = WAL")
        except (sqlite3.Error, BadInput) as error:
            self._db.close()
            raise error if isinstance(error, BadInput) else BadInput(f"cannot open {path}: {error}") from None

    @classmethod
    def create(cls, data: Path, meta: dict[str, Any], documents: Mapping[str, Document]) -> str:
        """Make a run's folder, whole or not at all, and give its id. Ids sort in the order of creation."""
        numbers = [int(match[0]) for run in data.iterdir() if (match := re.match(r"\d+(?=-)", run.name))]
        label = re.sub(r"[^a-z0-9]+", "-", meta["name"].lower())[:40].strip("-") or meta["kind"]
        run_id = f"{max(numbers, default=0) + 1:04d}-{label}"
        draft = data / f".draft-{run_id}"
        draft.mkdir(exist_ok=True)
        (draft / FILE).unlink(missing_ok=True)
        database = sqlite3.connect(draft / FILE)
        database.executescript(f"BEGIN; {SCHEMA} COMMIT;")
        database.close()
        with cls(draft, write=True) as store, store.together():
            store.update(id=run_id, submitted=utc_now(), **meta)
            for owner, document in documents.items():
                store.set_document(owner, document)
        draft.rename(data / run_id)
        return run_id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._write:
            # Back to one file, which opens from a read-only folder. A reader may prevent that, harmlessly.
            with suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA busy_timeout = 200")
                self._db.execute("PRAGMA journal_mode = DELETE")
        self._db.close()

    @contextmanager
    def together(self) -> Iterator[None]:
        """All the writes in this block are kept, or none."""
        if self._db.in_transaction:
            yield
            return
        with self._db:
            self._db.execute("BEGIN")
            yield

    @property
    def summary(self) -> dict[str, Any]:
        return {key: self.meta.get(key) for key in SUMMARY}

    def update(self, **values: Any) -> None:
        rows = [(key, to_json(value).decode()) for key, value in values.items()]
        with self.together():
            self._db.executemany("REPLACE INTO meta VALUES (?, ?)", rows)
        self.meta |= values

    def document(self, owner: str) -> Document:
        """The "rig" or the "job", as it was when the run was made."""
        return Document(**self.meta[owner], files=self.files(owner))

    def set_document(self, owner: str, document: Document) -> None:
        with self.together():
            self.update(**{owner: {"source": document.source, "text": document.text}})
            self._db.execute("DELETE FROM files WHERE owner = ?", [owner])
            self.add_files(owner, document.files)

    def add_files(self, owner: str, files: Mapping[str, bytes]) -> None:
        with self.together():
            self._db.executemany(
                "INSERT INTO files VALUES (?, ?, ?)", [(owner, *row) for row in files.items()]
            )

    def files(self, owner: str) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT name, data FROM files WHERE owner = ? ORDER BY rowid", [owner]))

    def add(self, kind: str, details: object) -> int:
        row = self._db.execute("INSERT INTO entries VALUES (NULL, ?, ?)", [kind, to_json(details).decode()])
        assert row.lastrowid
        return row.lastrowid

    def replace(self, entry: int, details: object) -> None:
        self._db.execute("UPDATE entries SET details = ? WHERE id = ?", [to_json(details).decode(), entry])

    def entries(self, kind: str) -> dict[int, dict[str, Any]]:
        """By id, oldest first."""
        rows = self._db.execute(
            "SELECT id, details FROM entries WHERE kind = ? ORDER BY id", [kind]
        ).fetchall()
        return {entry: json.loads(details) for entry, details in rows}

    def add_blocks(self, segment: int, blocks: Sequence[Pressures | Poses]) -> None:
        with self.together():
            for stream, kind in STREAMS.items():
                if parts := [block for block in blocks if isinstance(block, kind)]:
                    data = io.BytesIO()
                    np.savez(data, **vars(kind.join(parts)))  # type: ignore[arg-type]
                    self._db.execute(
                        "INSERT INTO blocks VALUES (NULL, ?, ?, ?)", [segment, stream, data.getvalue()]
                    )

    def blocks(self, segment: int) -> Iterator[Pressures | Poses]:
        """In the order of writing. Each read is brief, so that it holds up no writer's checkpoint."""
        query = "SELECT id, stream, data FROM blocks WHERE segment = ? AND id > ? ORDER BY id LIMIT 16"
        last = 0
        while rows := self._db.execute(query, [segment, last]).fetchall():
            last = rows[-1][0]
            for _, stream, data in rows:
                with np.load(io.BytesIO(data)) as columns:
                    yield STREAMS[stream](**columns)


def run_folder(data: Path, run_id: str) -> Path:
    """The run with this id, or this number. It is compared with the folders' names, never used as a path."""
    for folder in _folders(data):
        if run_id == folder.name or run_id.lstrip("0") == folder.name.partition("-")[0].lstrip("0"):
            return folder
    raise NotFound(f"there is no run {run_id!r:.80} in {data}")


def list_runs(data: Path) -> list[dict[str, Any]]:
    """Oldest first. A run that does not open is listed with the reason."""
    runs = []
    for folder in _folders(data):
        try:
            with Store(folder) as store:
                runs.append(store.summary | {"id": folder.name})
        except BadInput as error:
            runs.append(
                dict.fromkeys(SUMMARY) | {"id": folder.name, "state": "unreadable", "reason": str(error)}
            )
    return runs


def _folders(data: Path) -> list[Path]:
    folders = (path.parent for path in data.glob(f"[!.]*/{FILE}"))
    return sorted(folders, key=lambda folder: folder.name.partition("-")[0].zfill(12))
