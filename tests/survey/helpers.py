import numpy as np
import xarray

from benchmarks.paper import Tunnel


def tunnel_of(data, rate=200, seed=0):
    return Tunnel(data, rate, seed)


def wake():
    """A plane of 0.4 m a side across one round wake."""
    axes = {"x": [0.0], "y": np.linspace(0, 0.4, 41), "z": np.linspace(0, 0.4, 41)}
    _, y, z = np.meshgrid(*axes.values(), indexing="ij")
    core = np.exp(-((y - 0.25) ** 2 + (z - 0.15) ** 2) / 0.06**2)
    columns = {"p": -20 * core, "u": 10 - 4 * core, "v": -40 * core * (z - 0.15), "w": 40 * core * (y - 0.25)}
    columns |= {f"{name}_rms": 0.05 + 0.4 * core for name in "puvw"}
    attributes = {"reference_speed": 10.0, "density": 1.2, "integral_time": 0.01, "planar_flow": 0}
    return xarray.Dataset(
        {name: (tuple("xyz"), column) for name, column in columns.items()}, axes, attributes
    )


def fly(tunnel, survey, seconds, extras=lambda points, values: {}):
    """Returns what was told: one (time, points, values) for each leg."""
    told = []
    while tunnel.seconds < seconds:
        time, points, values = tunnel.fly(survey.ask(tunnel.position))
        survey.tell(time, points, values[:, 0], values[:, 1:], **extras(points, values))
        told.append((time, points, values))
    return told


def some_points(tunnel, count=800):
    return np.random.default_rng(0).permutation(tunnel.grid)[:count]


def honesty(found, truth):
    """The share of values inside their 95 % interval, and the stated over the actual rms error."""
    varies = np.ptp(truth, axis=0) > 0
    actual, stated = abs(found.velocity - truth)[:, varies], found.velocity_error[:, varies]
    return (actual <= 1.96 * stated).mean(), np.linalg.norm(stated) / np.linalg.norm(actual)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))
