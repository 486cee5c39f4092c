import pytest

from smartair.cli.options import EXAMPLES
from smartair.errors import Refused

DIAGONAL = [0.15, -0.15, 0.11], [0.15, 0.15, 0.41]  # through the vortex's core


@pytest.mark.parametrize(("holes", "mirrored"), [("12345", None), ("12543", "y")])
def test_a_sweep_notices_that_opposite_holes_are_swapped(lab, holes, mirrored):
    _, header, units, *lines = (EXAMPLES / "five-hole-example.csv").read_text().splitlines()
    columns = [0, 1, 2, 3, *(3 + int(hole) for hole in holes)]
    rows = [",".join(line.split(",")[column] for column in columns) for line in lines]
    (lab.folder / "probe.csv").write_text("\n".join([header, units, *rows]))
    client = lab.start(
        probe={"calibration": "probe.csv", "channels": [1, 2, 3, 4, 5]},
        scanner={"rate_hz": 100},
        mover={"max_speed_m_s": 0.1, "rate_hz": 100},
        simulation={"lag_s": 0.04},
    )
    client.tare()
    if mirrored:
        with pytest.raises(Refused, match=f"mirrored in {mirrored}"):
            client.lag(*DIAGONAL, fan_speed_rpm=600)
    else:
        assert client.lag(*DIAGONAL, fan_speed_rpm=600)["lag_s"] == pytest.approx(0.04, abs=0.01)
