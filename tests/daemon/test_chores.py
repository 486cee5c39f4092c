import pytest

from smartair.cli.options import EXAMPLES
from smartair.errors import Refused

DIAGONAL = [0.15, -0.15, 0.11], [0.15, 0.15, 0.41]  # through the vortex's core


def test_a_sweep_notices_that_opposite_holes_are_swapped(lab):
    _, header, units, *lines = (EXAMPLES / "five-hole-example.csv").read_text().splitlines()
    columns = 0, 1, 2, 3, 4, 5, 8, 7, 6  # p3 for p5
    rows = [",".join(line.split(",")[column] for column in columns) for line in lines]
    (lab.folder / "probe.csv").write_text("\n".join([header, units, *rows]))
    client = lab.start(
        probe={"calibration": "probe.csv", "channels": [1, 2, 3, 4, 5]},
        scanner={"rate_hz": 100},
        mover={"max_speed_m_s": 0.1, "rate_hz": 100},
        simulation={"lag_s": 0.04},
    )
    client.tare()
    with pytest.raises(Refused, match="mirrored in y"):
        client.lag(*DIAGONAL, fan_speed_rpm=600)
