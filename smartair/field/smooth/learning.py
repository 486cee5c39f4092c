"""Learn the kernel: the most probable parameters, by L-BFGS on the marginal likelihood."""

from collections.abc import Container
from dataclasses import replace

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from smartair.blocks import Array, Index
from smartair.compiled import kernel as compiled
from smartair.field.smooth.covariance import gram_gradient
from smartair.field.smooth.kernel import LENGTHS, PARAMETERS, Kernel, observed_covariance
from smartair.field.smooth.pools import WIDTHS, Pools, Readings

FINEST = 0.05  # sizes: a shorter term could only mimic slow noise, as a few hops span as much
GROUP = 200  # pools whose likelihood is taken jointly: the cost grows as its cube


@compiled()
def _subtract_outer(upper: Array, vectors: Array) -> None:
    """Turn the upper triangle of a symmetric matrix M into the whole of the sum of M - v vᵀ."""
    for i in range(len(upper)):
        for j in range(i, len(upper)):
            total = 0.0
            for k in range(len(vectors)):
                total += upper[i, j] - vectors[k, i] * vectors[k, j]
            upper[i, j] = upper[j, i] = total


def evidence(kernel: Kernel, pools: Pools, modes: tuple[Array, Array]) -> tuple[float, dict[str, Array]]:
    """Minus the log likelihood, and its gradient by each parameter."""
    places = kernel.embed(pools.x, modes)
    weight, value = observed_covariance(places, pools.pairs, kernel.noise(pools)), 0.0
    for matrix, y in zip(weight, np.split(pools.y, len(weight), 1), strict=True):
        factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
        if failed:
            return 1e10, {name: 0 * part for name, part in kernel.p.items()}
        alpha = lapack.dpotrs(factor, y, lower=1)[0]
        value += (alpha * y).sum() / 2 + y.shape[1] * np.log(factor.diagonal()).sum()
        lapack.dpotri(factor, lower=1, overwrite_c=1)  # in place, in `weight`
        _subtract_outer(matrix, np.ascontiguousarray(alpha.T))
    paired = weight[:, pools.pairs[0], pools.pairs[1]]
    paired[:, : len(pools.x)] /= 2
    noise = kernel.noise_weights * (pools.parts @ paired[:, :, None])[:, :, 0]
    dz, da = gram_gradient(*places, weight)
    moved, length = (dz * kernel.inverse_length[:, :, None]).sum(0).T, -(dz * places.z).sum(2)
    free = kernel.span > 0
    return value, {
        "stretch": length.sum(0) - kernel.share * length.sum(),
        "length": length,
        "shear": pools.x.T @ moved * np.outer(free, free) * (1 - np.eye(3)),
        "warp": modes[0] @ moved,
        "map": (da.sum(0) @ modes[1].T * kernel.blur).sum(0),
        "mix": noise[:, :-1].sum(0),
        "memory": noise[:, :-1].sum(0, keepdims=True) @ np.log(WIDTHS),
        "amplitude": da.sum(2),
        "own_mix": noise[:, :-1],
        "floor": noise[:, -1],
    }


def _neighbourhoods(z: Array, rows: Index) -> list[Index]:
    """The rows in groups of neighbours, none larger than `GROUP`."""
    groups = -(-len(rows) // GROUP)
    if groups == 1:
        return [rows]
    ordered = rows[np.argsort(z[rows, z[rows].var(0).argmax()])]
    cut = len(rows) * (groups // 2) // groups
    return _neighbourhoods(z, ordered[:cut]) + _neighbourhoods(z, ordered[cut:])


def learn(kernel: Kernel, pools: Pools, iterations: int, fixed: Container[str] = ()) -> Kernel:
    """The likelihood is taken as a product of neighbourhoods, for detail, and a thin cover of the whole."""
    start = kernel.reblurred()
    groups = [np.arange(len(pools.x))]
    if len(pools.x) > 3 * GROUP:
        groups = _neighbourhoods(pools.x * kernel.metric(pools.x), groups[0])
        groups.append(np.concatenate(groups)[:: len(groups)])
    parts = [(part := pools.subset(np.sort(rows)), kernel.modes(part.x)) for rows in groups]
    sizes = [start.p[name].size for name in PARAMETERS]
    prior, stride = np.repeat(list(PARAMETERS.values()), sizes, 0).T
    free = np.repeat([name not in fixed for name in PARAMETERS], sizes)

    def flat(parameters: dict[str, Array]) -> Array:
        return np.concatenate([parameters[name].ravel() for name in PARAMETERS])

    def kernel_at(v: Array) -> Kernel:
        pieces = zip(PARAMETERS, np.split(v * stride * prior, np.cumsum(sizes)[:-1]), strict=True)
        return replace(start, p={name: piece.reshape(start.p[name].shape) for name, piece in pieces})

    def loss(v: Array) -> tuple[float, Array]:
        trial, theta = kernel_at(v), v * stride
        values, gradients = zip(*(evidence(trial, *part) for part in parts), strict=True)
        return sum(values) + theta @ theta / 2, (sum(map(flat, gradients)) * prior + theta) * stride * free

    options = {"maxiter": iterations, "maxfun": iterations + 10, "maxcor": 30}
    first = flat(start.p) / prior / stride
    least = {name: np.full(part.shape, -np.inf) for name, part in start.p.items()}
    least["length"][:] = np.log(FINEST / LENGTHS)[:, None]
    bounds = optimize.Bounds(flat(least) / prior / stride)
    return kernel_at(
        optimize.minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )


def levelled(kernel: Kernel, readings: Readings) -> Kernel:
    """With a first guess at the noise, from the second differences of neighbours in time."""
    steady = np.flatnonzero(readings.clock[2:] - readings.clock[:-2] < 2.5)
    if len(steady) < 5:
        return kernel
    bends = np.diff(readings.y, 2, axis=0)[steady].reshape(len(steady), len(kernel.level), -1)
    ratio = np.median(bends**2 / readings.variance[steady + 1, :, None], (0, 2))
    return replace(kernel, level=np.maximum(ratio / 2.73, 1e-6))  # 6 times the median of χ² with one degree
