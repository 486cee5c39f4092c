import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.flows import built_in
from smartair.errors import BadInput
from smartair.sim.carriage import Carriage
from smartair.sim.flow import Flow
from smartair.sim.vortex import SPEED


@given(st.floats(1e-4, 20), st.floats(0.01, 1), st.floats(0.1, 10), st.floats(0, 1))
def test_a_carriage_keeps_its_limits_even_when_its_move_is_interrupted(length, speed, acceleration, share):
    carriage, target = Carriage(np.zeros(3)), length * np.array([0.6, 0, 0.8])
    interrupted = share * min(20, carriage.move(0, target, speed, acceleration))
    arrival = carriage.move(interrupted, -target, speed, acceleration)
    time = np.linspace(0, arrival + 1, 500)
    position, velocity = carriage.at(time)
    assert position[-1] == pytest.approx(-target)
    assert np.linalg.norm(np.diff(position, axis=0), axis=1).max() <= speed * time[1] * (1 + 1e-6)
    assert np.linalg.norm(np.diff(velocity, axis=0), axis=1).max() <= acceleration * time[1] * (1 + 1e-6)


def test_the_built_in_vortex_keeps_continuity_and_has_its_pressure_minimum_in_the_core():
    data = built_in()
    terms = [data[name].differentiate(axis) for name, axis in zip("uvw", "xyz", strict=True)]
    assert abs(sum(terms)).max() < 0.03 * abs(terms[1]).max()
    inlet = data.isel(x=0)
    assert inlet.isel(inlet["p"].argmin(...))["u"] == pytest.approx(0.8 * SPEED, rel=0.03)


def test_samples_scatter_about_the_mean_with_the_stated_rms_and_memory():
    data, place = built_in(), np.array([[0, 0.02, 0.26]])
    flow = Flow(data)
    u = np.concatenate(
        [flow.sample(time, place.repeat(1000, 0)) for time in np.arange(1e5).reshape(100, -1) / 1000]
    )[:, 1]
    assert u.mean() == pytest.approx(flow.mean(place)[0, 1], abs=0.03)
    assert u.std() == pytest.approx(data["u_rms"].sel(x=0, y=0.02, z=0.26, method="nearest").item(), rel=0.05)
    assert np.corrcoef(u[10:], u[:-10])[0, 1] == pytest.approx(np.exp(-1), abs=0.05)


def test_a_flow_file_is_read_in_any_order_or_refused_with_the_cause(tmp_path):
    data, points = built_in(), np.random.default_rng(0).random((20, 3)) / 4
    turned = data.isel(y=slice(None, None, -1)).transpose("z", "x", "y")
    np.testing.assert_allclose(Flow(turned).mean(points), Flow(data).mean(points))
    with pytest.raises(BadInput, match="lacks w"):
        Flow(data.drop_vars("w"))
    (tmp_path / "flow.nc").write_text("x,y,z")
    with pytest.raises(BadInput, match="not a flow"):
        Flow.load(tmp_path / "flow.nc")
