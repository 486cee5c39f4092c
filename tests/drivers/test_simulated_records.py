import numpy as np
import pytest

from smartair.files.records import parse_record
from smartair.rig.roles import Wanted
from smartair.sim.boundary_layer import BoundaryLayer
from smartair.sim.records import Recording, record_file
from tests.drivers.helpers import device_of
from tests.drivers.rigs import FULL_WIND_RPM, example_rig


@pytest.mark.parametrize(("rig", "height"), [("operator-campaign", 0.2), ("modbus-campaign", 0.55)])
def test_records_are_of_the_boundary_layer_where_the_probe_really_is(rig, height, tmp_path):
    document = example_rig(rig, tmp_path, records={"driver": "simulated-records"})
    tunnel = device_of(document, "records")[0].tunnel
    tunnel.set_fans(0, FULL_WIND_RPM / 2)
    tunnel.heights, rows = np.full((62, 18), 0.08), np.full(62, 0.08)
    name, content = record_file(tunnel, Recording(dropout_share=0.1), Wanted("a*.th?", 1, 0.2), 600, start=10)
    record = parse_record(content, name)
    u = record.u[record.valid]
    assert name == "a_.thB" and record.valid.mean() == pytest.approx(0.9, abs=0.01)
    assert u.mean() == pytest.approx(BoundaryLayer().mean_speed(rows, [height])[0] / 2, rel=0.01)
    assert u.std() / u.mean() == pytest.approx(BoundaryLayer().intensity(rows, [height])[0], rel=0.03)
    both = record.valid[10:] & record.valid[:-10]  # 0.04 s apart
    assert np.corrcoef(record.u[10:][both], record.u[:-10][both])[0, 1] == pytest.approx(1 / np.e, abs=0.03)
