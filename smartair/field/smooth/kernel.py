"""One kernel for all channels: four scales, in one warped frame, under one map of amplitude."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from smartair.blocks import Array, Index
from smartair.field.smooth.covariance import gram
from smartair.field.smooth.pools import WIDTHS, Pools

LENGTHS = np.array([1.5, 0.5, 0.17, 0.06])  # of the terms, in sizes of the region
MAP_MODES, WARP_MODES, MAP_BLUR = 120, 12, 0.3
PLAUSIBLE = np.minimum(1, 5 / WIDTHS)  # long memory in the noise is believed only on evidence
JITTER = 1e-6

# Each parameter's prior deviation, and the optimiser's unit as a share of it.
PARAMETERS = {
    "stretch": (1.0, 0.2),
    "length": (0.4, 0.3),
    "shear": (0.3, 0.15),
    "warp": (0.05, 0.5),
    "map": (1.2, 0.6),
    "mix": (1.0, 0.3),
    "memory": (0.5, 0.3),  # tilts the mix toward the long correlations, which alone are too faint to be found
    "amplitude": (1.5, 0.3),
    "own_mix": (0.5, 0.6),
    "floor": (2.0, 1.0),
}
NOISE = ("mix", "memory", "own_mix", "floor")


class Places(NamedTuple):
    """Points as the kernel sees them."""

    z: Array  # (term, 3, n)
    a: Array  # (channel, term, n)

    def of(self, channels: Index | list[int]) -> "Places":
        return Places(self.z, self.a[channels])

    def part(self, rows: slice | Index) -> "Places":
        return Places(np.ascontiguousarray(self.z[..., rows]), np.ascontiguousarray(self.a[..., rows]))

    @property
    def variance(self) -> Array:
        return np.asarray(1 + (self.a**2).sum(1))


class Modes:
    """The slowest products of cosines on a box, crowded toward its faces, with a prior of unit variance."""

    def __init__(self, span: Array, count: int) -> None:
        self.span = np.where(span > 0, span, 1)
        orders = np.indices([40 if side else 1 for side in span]).reshape(3, -1).T[1:]
        self.orders = orders[np.argsort(((orders / self.span) ** 2).sum(1), kind="stable")[:count]]
        self.wavenumbers = np.pi * self.orders / self.span
        weight = 1 / (1 + ((self.orders / self.span) ** 2).sum(1))
        self.weight = weight / np.linalg.norm(weight) * 2 ** ((self.orders > 0).sum(1) / 2)

    def __call__(self, x: Array) -> Array:
        """(mode, n)"""
        angles, out = np.arccos(np.clip(0.97 * (1 - 2 * x / self.span), -1, 1)), self.weight[:, None]
        for angle, order in zip(angles.T, self.orders.T, strict=True):
            out = out * np.cos(np.outer(np.arange(order.max() + 1), angle))[order]
        return np.asarray(out)


@lru_cache(8)
def modes_of(span: tuple[float, ...]) -> tuple[Modes, Modes]:
    """Those of the warp, and those of the map."""
    return Modes(np.array(span), WARP_MODES), Modes(np.array(span), MAP_MODES)


@dataclass(frozen=True)
class Kernel:
    """A channel has only its own weights of the terms, and its own noise."""

    span: Array
    p: dict[str, Array]  # the parameters, whose priors are normal about zero
    blur: Array  # (term, mode): what each term keeps of the map
    level: Array  # (channel,): the noise of an average over the variance of the fluctuation, roughly

    @classmethod
    def initial(cls, span: Array, channels: int) -> "Kernel":
        (warps, maps), terms = (len(modes.orders) for modes in modes_of(tuple(span))), len(LENGTHS)
        shapes = {"stretch": (3,), "length": (terms, 3), "shear": (3, 3), "warp": (warps, 3), "map": (maps,)}
        shapes |= {"mix": (len(WIDTHS),), "memory": (1,), "amplitude": (channels, terms)}
        shapes |= {"own_mix": (channels, len(WIDTHS)), "floor": (channels,)}
        p = {name: np.zeros(shapes[name]) for name in PARAMETERS}
        return cls(span, p, np.ones((terms, maps)), np.ones(channels)).reblurred()

    def reblurred(self) -> "Kernel":
        """A term's map must be smoother than the term, or the map itself fits the data and the errors lie."""
        wavenumbers = modes_of(tuple(self.span))[1].wavenumbers
        lengths = 1 / np.maximum(self.inverse_length, 1e-9)
        return replace(self, blur=1 / (1 + ((MAP_BLUR * wavenumbers * lengths[:, None]) ** 2).sum(2)))

    @cached_property
    def share(self) -> Array:
        """Of each axis in the squared distance."""
        squeeze = np.exp(-2 * self.p["stretch"]) * (self.span > 0)
        return np.asarray(squeeze / squeeze.sum())

    @cached_property
    def inverse_length(self) -> Array:
        """(term, 3)"""
        stretched = np.sqrt(self.share * (self.span > 0).sum())
        return np.asarray(stretched * np.exp(-self.p["length"]) / LENGTHS[:, None])

    def metric(self, x: Array) -> Array:
        """(3,): how fast the flow about these places changes along each axis, with a mean square of one."""
        slopes = (self.embed(x).a ** 2).mean((0, 2)) @ self.inverse_length**2
        return np.asarray(np.sqrt(slopes / slopes[self.span > 0].mean()))

    @cached_property
    def noise_weights(self) -> Array:
        """(channel, widths + 1), of the parts of `Pools`."""
        mix = np.exp(self.p["mix"] + self.p["own_mix"]) * PLAUSIBLE * WIDTHS ** self.p["memory"]
        floor = 0.1 * np.exp(self.p["floor"])
        return np.asarray(np.c_[mix, floor] * self.level[:, None])

    def modes(self, x: Array) -> tuple[Array, Array]:
        warps, maps = modes_of(tuple(self.span))
        return warps(x), maps(x)

    def embed(self, x: Array, modes: tuple[Array, Array] | None = None) -> Places:
        warps, maps = modes or self.modes(x)
        z = self.inverse_length[:, :, None] * ((x + x @ self.p["shear"]).T + self.p["warp"].T @ warps)
        log = (np.log(0.7 * LENGTHS) + self.p["amplitude"])[:, :, None] + (self.blur * self.p["map"]) @ maps
        return Places(np.ascontiguousarray(z), np.exp(np.minimum(log, 4)))

    def noise(self, pools: Pools) -> Array:
        """(channel, pair)"""
        return np.asarray((self.noise_weights[:, None] @ pools.parts)[:, 0])


def observed_covariance(places: Places, pairs: Index, noise: Array) -> Array:
    """(channel, n, n), of the field and the noise together."""
    out, n = gram(*places, *places), places.z.shape[2]
    out[:, pairs[0], pairs[1]] += noise
    out[:, pairs[1, n:], pairs[0, n:]] += noise[:, n:]
    out[:, range(n), range(n)] += JITTER
    return out
