"""Streamlines and arrows of a velocity in a plane. Places and velocities here are complex numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, spatial

from smartair.blocks import Array

Complex = NDArray[np.complexfloating[Any, Any]]

LINES_ACROSS, ARROWS_ACROSS = 20, 22  # the plane's longer side, at most
STEP, STEPS = 0.2, 130  # in gaps between lines; each way from a seed
NEAREST = 0.45  # gaps: a line ends when it comes this close to another


def streamlines(across: Array, up: Array, velocity: Complex) -> list[Array]:
    """Evenly spaced lines of (points, 2), each in the direction of the flow."""
    gap = _gap(across, up, LINES_ACROSS)
    seeds = _lattice(across, up, gap * 0.6)
    ahead, behind = (_traced(across, up, sign * velocity, seeds, STEP * gap) for sign in (1, -1))
    tracks = _pairs(np.hstack([behind[:, :0:-1], ahead]))
    length = np.isfinite(tracks[..., 0]).sum(1)
    unused, lines = length > 2 / STEP, list[Array]()
    drawn = spatial.KDTree(np.empty((0, 2)))
    while unused.any():
        seed = int(np.argmax(length * unused))
        clear = np.isfinite(tracks[seed, :, 0])
        clear[clear] = drawn.query(tracks[seed, clear])[0] > NEAREST * gap
        stretch = np.cumsum(~clear)
        line, unused[seed] = tracks[seed, clear & (stretch == stretch[STEPS])], False
        if len(line) > 2 / STEP:
            lines.append(line)
            drawn = spatial.KDTree(np.concatenate(lines))
            unused[unused] = drawn.query(_pairs(seeds[unused]))[0] > 0.9 * gap
    return lines


def arrows(across: Array, up: Array, velocity: Complex) -> tuple[Array, float]:
    """Arrows of (5, 2) points each, and the speed of the longest."""
    gap = _gap(across, up, ARROWS_ACROSS)
    places = _lattice(across, up, gap)
    found = _sampled(across, up, velocity, places)
    places, found = places[np.isfinite(found)], found[np.isfinite(found)]
    fastest = float(np.abs(found).max(initial=1e-9))
    outline = np.array([-0.5, 0.5, 0.22 + 0.12j, 0.5, 0.22 - 0.12j])
    return _pairs(places[:, None] + np.outer(1.3 * gap * found / fastest, outline)), fastest


def _gap(across: Array, up: Array, count: int) -> float:
    width, height = np.ptp(across), np.ptp(up)
    return float(max(np.sqrt(width * height), max(width, height) / 1.5) / count)


def _lattice(across: Array, up: Array, gap: float) -> Complex:
    x, y = (np.linspace(a[0], a[-1], 2 * max(1, round(np.ptp(a) / gap)) + 1)[1::2] for a in (across, up))
    return np.ravel(x[:, None] + 1j * y)


def _sampled(across: Array, up: Array, velocity: Complex, places: Complex) -> Complex:
    """NaN outside the plane, and where the field has no value."""
    pairs = (places.real, across), (places.imag, up)
    index = np.nan_to_num([(place - axis[0]) / (axis[1] - axis[0]) for place, axis in pairs], nan=-1)
    return np.asarray(ndimage.map_coordinates(velocity, index, order=1, cval=np.nan))


def _traced(across: Array, up: Array, velocity: Complex, seeds: Complex, step: float) -> Complex:
    """By the midpoint rule, for half a turn at most, so that the two halves of a closed line meet."""

    def heading(places: Complex) -> Complex:
        found = _sampled(across, up, velocity, places)
        return np.where(np.abs(found) > 0, np.exp(1j * np.angle(found)), np.nan)

    tracks = np.full((len(seeds), STEPS + 1), np.nan, complex)
    tracks[:, 0], turned, last = seeds, np.zeros(len(seeds)), heading(seeds)
    for number in range(STEPS):
        now = heading(tracks[:, number] + step / 2 * heading(tracks[:, number]))
        turn, last = np.angle(now * last.conj()), now
        turned += turn
        going = (np.abs(turned) < np.pi) & (np.abs(turn) < 1)
        tracks[going, number + 1] = (tracks[:, number] + step * now)[going]
    return tracks


def _pairs(places: Complex) -> Array:
    return np.stack([places.real, places.imag], -1).astype(float)
