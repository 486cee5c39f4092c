"""Checking what people type: rig files, job files and commands."""

import difflib
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from smartair.errors import BadInput
from smartair.reading import read_limited

MOST_TEXT_BYTES = 1_000_000
MOST_FILE_BYTES = 64_000_000

Number = Annotated[float, Field(strict=True, ge=-1e9, le=1e9)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Point = tuple[Number, Number, Number]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


S = TypeVar("S", bound=Settings)


@dataclass
class Document:
    """A TOML file with the files that it names. Without a folder, it never touches the disk."""

    source: str
    text: str
    files: dict[str, bytes] = field(default_factory=dict)
    folder: Path | None = None

    @classmethod
    def read(cls, path: Path) -> "Document":
        text = read_limited(path, MOST_TEXT_BYTES).decode("utf-8-sig", errors="replace")
        return cls(path.name, text, folder=path.parent)

    def table(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{self.source} is not valid TOML: {error}") from error

    def parse(self, model: type[S]) -> S:
        return validate(model, self.table(), f"{self.source}: ", self)

    def attach(self, name: str) -> str:
        if name not in self.files:
            if self.folder is None:
                raise BadInput(f"the file {name!r} was not sent with the job")
            self.files[name] = read_limited(self.folder / name, MOST_FILE_BYTES)
        return name


def _attach(name: str, info: ValidationInfo) -> str:
    assert isinstance(info.context, Document)
    return info.context.attach(name)


# Names a file beside the document. Its content travels with the document, in `Document.files`.
FileName = Annotated[str, AfterValidator(_attach)]


def validate(model: type[S], data: Any, prefix: str = "", document: Document | None = None) -> S:
    """The model, or one message that names each wrong field and its cause."""
    try:
        return model.model_validate(data, context=document)
    except ValidationError as error:
        # A list whose items are wrong is also reported as too short.
        found = [each for each in error.errors() if each["type"] != "too_short"] or error.errors()
        problems = dict.fromkeys(_explain(problem, model) for problem in found[:8])
        raise BadInput(prefix + "; ".join(problems)) from None


def _explain(problem: ErrorDetails, model: type[Settings]) -> str:
    place, cause = problem["loc"], problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        cause = "missing"
        if isinstance(place[-1], int):
            place, cause = place[:-1], "too few values"
    elif problem["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        tables = [schema, *schema.get("$defs", {}).values()]
        keys = {key for table in tables for key in table.get("properties", ())} - {place[-1]}
        near = difflib.get_close_matches(str(place[-1])[:80].lower(), keys, 1)
        cause = "unknown key" + (f" (did you mean {near[0]}?)" if near else "")
    elif problem["type"].startswith("union_tag"):
        choice = problem["ctx"]
        place = (*place, choice["discriminator"].strip("'"))
        cause = f"should be one of {choice['expected_tags']}" if "tag" in choice else "missing"
    elif problem["type"] != "value_error":
        cause = f"{cause.removeprefix('Input ')}, not {problem['input']!r:.60}"
    name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part:.80}" for part in place)
    return f"{name.removeprefix('.')}: {cause}" if name else cause
