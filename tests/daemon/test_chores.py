import pytest

from smartair.cli.options import EXAMPLES
from smartair.daemon.acquisition import COASTING
from smartair.errors import Refused

DIAGONAL = [0.15, -0.15, 0.11], [0.15, 0.15, 0.41]  # through the vortex's core


def swapped(lab, holes):
    """A five-hole probe whose holes are in this order, while the rig file says 1 to 5."""
    _, header, units, *lines = (EXAMPLES / "five-hole-example.csv").read_text().splitlines()
    columns = 0, 1, 2, 3, *(3 + hole for hole in holes)
    rows = [",".join(line.split(",")[column] for column in columns) for line in lines]
    (lab.folder / "probe.csv").write_text("\n".join([header, units, *rows]))
    return {"calibration": "probe.csv", "channels": [1, 2, 3, 4, 5]}


def test_swapped_neighbours_pause_a_survey_once(lab):
    client = lab.start(probe=swapped(lab, [2, 1, 3, 4, 5]), scanner={"rate_hz": 100})
    run_id = lab.submit(time_limit_s=12, accuracy_percent=0)
    assert "order of probe.channels" in lab.run_when(lambda run: run["state"] == "paused")["reason"]
    client.resume()
    assert lab.ended(run_id)["progress"]["seconds"] == pytest.approx(12)


def test_a_sweep_notices_that_opposite_holes_are_swapped(lab):
    client = lab.start(
        probe=swapped(lab, [1, 2, 5, 4, 3]),
        scanner={"rate_hz": 100},
        mover={"max_speed_m_s": 0.1, "rate_hz": 100},
        simulation={"lag_s": 0.04},
    )
    client.tare()
    with pytest.raises(Refused, match="mirrored in y"):
        client.lag(*DIAGONAL, fan_speed_rpm=600)


@pytest.mark.parametrize("offset_pa", [1, 0.05])
def test_a_wind_that_is_as_small_as_an_offset_refuses_a_tare(lab, offset_pa):
    client = lab.start(fans=None, simulation={"offset_pa": offset_pa})
    tunnel, clock = lab.station.motion.link.device.tunnel, lab.station.clock
    if offset_pa == 1:  # which hides a wind until it is known
        client.tare()
    lab.inside(lambda: tunnel.set_fans(clock.now() - 1, 45))  # 1.5 m/s
    with pytest.raises(Refused, match=r"as in a wind of 1\.\d Pa"):
        client.tare()
    lab.inside(lambda: tunnel.set_fans(clock.now() - 1, 0))
    assert client.tare()["zeros_pa"]


def test_a_draught_that_cannot_be_stopped_can_be_allowed(lab):
    client = lab.start(fans=None, simulation={"offset_pa": 0.05}, scanner={"max_offset_pa": 50})
    tunnel, clock = lab.station.motion.link.device.tunnel, lab.station.clock
    lab.inside(lambda: tunnel.set_fans(clock.now() - 10, 45))
    assert max(client.tare()["zeros_pa"]) > 1


def test_fans_that_are_left_on_skip_the_closing_tare_quickly(lab):
    client = lab.start(fans=None)
    tunnel, clock = lab.station.motion.link.device.tunnel, lab.station.clock
    client.tare()
    run_id = lab.submit(fan_speed_rpm=None, time_limit_s=1)
    lab.run_when(lambda run: run["gate"])
    lab.inside(lambda: tunnel.set_fans(clock.now() - 10, 600))
    client.confirm()
    lab.run_when(lambda run: "closing tare" in (run["gate"] or ""))
    confirmed = clock.now()
    client.confirm()
    assert lab.ended(run_id)["state"] == "finished"
    assert clock.now() < confirmed + COASTING / 2
