"""Finding frames and lines in a stream of bytes that may be damaged anywhere."""

import math
from collections.abc import Callable

IN_A_ROW = 3  # sound frames that show where frames begin, since an opening also occurs inside numbers
LONGEST_LINE = 16_384


class Frames:
    """Frames of one size that start with the same bytes. `skipped` counts the bytes left out.

    Half a frame and the start of the next look like a frame. So a frame counts only if another
    opening follows it, or if the device paused exactly at its end.
    """

    def __init__(self, size: int, opening: bytes, is_sound: Callable[[bytes], bool], aligned: bool) -> None:
        self._size, self._opening, self._is_sound = size, opening, is_sound
        self._aligned, self._rest = aligned, b""
        self.skipped = 0

    def feed(self, data: bytes) -> list[bytes]:
        data, size, start = self._rest + data, self._size, 0
        frames = []
        while (end := start + size * (1 if self._aligned else IN_A_ROW)) <= len(data):
            self._aligned = all(self._is_frame(data, at) for at in range(start, end, size))
            if self._aligned:
                frames += [data[at : at + size] for at in range(start, end, size)]
            else:
                end = data.find(self._opening, start + 1)
                end = len(data) - len(self._opening) + 1 if end < 0 else end
                self.skipped += end - start
            start = end
        self._rest = data[start:]
        return frames

    def _is_frame(self, data: bytes, start: int) -> bool:
        end = start + self._size
        return (
            data.startswith(self._opening, start)
            and self._opening.startswith(data[end : end + len(self._opening)])
            and self._is_sound(data[start:end])
        )


class Lines:
    """Lines of so many fields, of which some are numbers. `skipped` counts the bytes left out."""

    def __init__(self, prefix: str, separator: str, fields: int, numbers: slice) -> None:
        self._prefix, self._separator = prefix.encode(), separator.strip(" ").encode() or None
        self._fields, self._numbers = fields, numbers
        self._rest = b"\0"  # spoils the first line, whose start may have been missed
        self.skipped = 0

    def feed(self, data: bytes) -> list[list[float]]:
        *lines, self._rest = (self._rest + data).replace(b"\r", b"\n").split(b"\n")
        if len(self._rest) > LONGEST_LINE:
            self.skipped += len(self._rest)
            self._rest = b"\0"
        rows = []
        for line in lines:
            if row := self._parse(line):
                rows.append(row)
            else:
                self.skipped += len(line)
        return rows

    def _parse(self, line: bytes) -> list[float] | None:
        fields = line.removeprefix(self._prefix).split(self._separator)
        if b"\0" in line or not line.startswith(self._prefix) or len(fields) != self._fields:
            return None
        try:
            row = [float(field) for field in fields[self._numbers]]
        except ValueError:
            return None
        return row if all(map(math.isfinite, row)) else None
