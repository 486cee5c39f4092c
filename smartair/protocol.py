"""The commands that the daemon takes. docs/protocol.md is their manual."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Base64Bytes, Field, model_validator

from smartair.settings import MOST_TEXT_BYTES, Number, Point, Positive, Settings

Text = Annotated[str, Field(max_length=200)]
RunId = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]
COMMANDS: dict[str, type["Command"]] = {}


class Command(Settings):
    acts: ClassVar[bool] = True  # as against only reading

    command: str
    id: Text | int | None = None
    boot: Text | None = None
    deadline: Number | None = None
    by: Text = "a client that gave no name"

    def __init_subclass__(cls) -> None:
        COMMANDS[cls.__name__.lower()] = cls


class Hello(Command):
    acts = False


class Status(Command):
    acts = False


class Watch(Command):
    acts = False
    after: Annotated[int, Field(ge=0)] = 0
    live: bool = False


class Runs(Command):
    acts = False


class Submit(Command):
    job: Annotated[str, Field(max_length=MOST_TEXT_BYTES)]
    source: Text = "job"
    files: dict[Text, Base64Bytes] = Field(default_factory=dict, max_length=1000)


class Pause(Command):
    pass


class Resume(Command):
    run: RunId | None = None


class Stop(Command):
    pass


class Cancel(Command):
    run: RunId | None = None


class Confirm(Command):
    pass


class Amend(Command):
    changes: dict[Text, Any]


class Arm(Command):
    pass


class Disarm(Command):
    pass


class Home(Command):
    here: bool = False


class Jog(Command):
    to_m: Point | None = None
    step_m: Point | None = None
    speed_m_s: Positive | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.to_m is None) == (self.step_m is None):
            raise ValueError("give one of to_m and step_m")
        return self


class Park(Command):
    pass


class Tare(Command):
    pass


class Lag(Command):
    from_m: Point
    to_m: Point
    fan_speed_rpm: Positive | None = None
