"""Every error that a user can meet. Each has a stable code, and the client raises the same class."""


class SmartairError(Exception):
    """A fault of the program itself, and the base of the others."""

    code = "internal"


class BadInput(SmartairError, ValueError):
    """A command, file or argument is wrong. The message names the field and the cause."""

    code = "bad_input"


class Refused(SmartairError):
    """The request is well formed, but unsafe or impossible in the present state."""

    code = "refused"


class NotFound(SmartairError):
    """There is no such run."""

    code = "not_found"


class Stale(SmartairError):
    """The command came after its deadline, or was meant for an earlier start of the daemon."""

    code = "stale"


class DeviceFault(SmartairError):
    """A device, the disk included, failed or fell silent."""

    code = "device_fault"


class Unreachable(SmartairError):
    """The daemon did not answer. Raised by the client, and never sent."""

    code = "unreachable"


def from_wire(code: str, message: str) -> SmartairError:
    kinds = {kind.code: kind for kind in SmartairError.__subclasses__()}
    return kinds.get(code, SmartairError)(message)
