"""What one probe measured at one place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smartair.errors import BadInput

Series = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Record:
    """Time series of equal length, in SI. A dropout is NaN in u, or zero in every component."""

    u: Series
    v: Series | None = None
    w: Series | None = None
    pressure: Series | None = None  # static
    times: Series | None = None  # may be uneven; they overrule the rate
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.u.ndim != 1 or not self.u.size:
            raise BadInput("u: a record needs a series of at least one sample")
        for name in ("v", "w", "pressure", "times"):
            if (series := getattr(self, name)) is not None and series.shape != self.u.shape:
                raise BadInput(f"{name}: {series.size} samples, but u has {self.u.size}")
        if self.rate is not None and not 1e-6 <= self.rate <= 1e9:
            raise BadInput(f"rate: {self.rate:g} Hz is not a sampling rate")
        if self.times is not None and not (
            np.isfinite(self.times).all() and (np.diff(self.times) >= 0).all()
        ):
            raise BadInput("times: they must be finite and in order")

    def __len__(self) -> int:
        return self.u.size

    @property
    def valid(self) -> NDArray[np.bool_]:
        moving: NDArray[np.bool_] = self.u != 0
        for component in (self.v, self.w):
            if component is not None:
                moving |= np.abs(component) > 0
        return moving & np.isfinite(self.u)

    @property
    def duration(self) -> float | None:
        """Seconds, counting one interval for each sample."""
        if self.times is None:
            return None if self.rate is None else len(self) / self.rate
        span = float(self.times[-1] - self.times[0])
        return span * len(self) / (len(self) - 1) if span > 1e-12 else None
