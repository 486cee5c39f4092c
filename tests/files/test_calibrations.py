import io

import numpy as np
import pandas as pd
import pytest

from smartair.errors import BadInput
from smartair.files.calibrations import Calibration, read_contents
from smartair.sim.probe import ModelProbe
from tests.probe import helpers

TEXT = ModelProbe(5).calibration_table(30)
ROWS = pd.read_csv(io.StringIO(TEXT), skiprows=[0, 2])
POINTS = read_contents(TEXT, "").points
ANGLES, HOLES, Q = ROWS[["yaw", "pitch"]], ROWS.filter(regex=r"p\d"), 135.0


def csv(*parts, **columns):
    return pd.concat(parts, axis=1).assign(**columns).to_csv(index=False)


def pcf(fitted=700, checks=21):
    u, v, w = POINTS.direction.T
    angles = np.degrees([np.arccos(u), np.arctan2(w, v)]).T
    rows = np.column_stack([angles, HOLES / 133.322, np.tile([Q / 133.322, 710, 15], (len(u), 1))])
    facts = (
        f"FileType=PCF\nDate=1/2/20\t10:00:00\nSerial=A-1\nMach=0.050000\nCalPts={fitted}\nTstPts={checks}\n"
    )
    titles = [
        "Theta[deg]",
        "Phi[deg]",
        *(f"P{i}[Torr]" for i in range(1, 6)),
        "Pt[Torr]",
        "Ps[Abs,Torr]",
        "Ts[C]",
    ]
    return facts + "\t".join(titles) + "\t\n" + pd.DataFrame(rows).to_csv(sep="\t", index=False, header=False)


FORMS = {
    "no units": csv(ROWS),
    "spreadsheet": ROWS.to_csv(sep=";", decimal=",", index=False),
    "radians": csv(np.radians(ANGLES).add_suffix(" [rad]"), HOLES, q=Q),
    "kPa": csv(ANGLES, (HOLES / 1000).add_suffix("_kPa"), q=Q),
    "coefficients": csv(ANGLES, (HOLES / Q).add_prefix("C")),
    "gauge": csv(ANGLES, HOLES - 80, Pt=Q - 80, Ps=-80),
    "absolute": csv(ANGLES, HOLES + 1e5, p_total=Q + 1e5, p_static=1e5),
    "vectors": csv(pd.DataFrame(15 * POINTS.direction, columns=list("uvw")), HOLES, rho=1.2),
    "pcf": pcf(721, 0),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_points(form):
    points = read_contents(FORMS[form], form).points
    np.testing.assert_allclose(points.direction, POINTS.direction, atol=1e-6)
    np.testing.assert_allclose(points.coefficients, POINTS.coefficients, atol=1e-6)


def test_pitch_turns_the_flow_towards_y_and_yaw_towards_z():
    assert np.array_equal(np.sign(POINTS.direction[:, 1:]), np.sign(ROWS[["pitch", "yaw"]]))


def test_a_pcf_keeps_its_facts_and_its_check_rows(tmp_path):
    (tmp_path / "a.pcf").write_text(pcf())
    told = Calibration.load(tmp_path / "a.pcf").describe()
    assert (told["serial"], told["date"], told["speed_m_s"]) == ("A-1", "1/2/20", 17.01)
    assert (told["points"], told["held_out"]["points"]) == (700, 21)


BAD = {
    "no rows of numbers": "",
    "columns of hole pressures": csv(ANGLES, q=Q),
    "flow's direction": csv(HOLES, yaw=ROWS.yaw, q=Q),
    "dynamic pressure: a column": csv(ANGLES, HOLES, speed=15),
    "check the units": csv(ANGLES, HOLES / 1000, q=Q),
    "line 7: the dynamic pressure": csv(ANGLES, HOLES, q=np.where(ROWS.index == 5, 0, Q)),
    "line 7: a hole is far": csv(ROWS, p2=np.where(ROWS.index == 5, 9999, ROWS.p2)),
    "name the same hole": csv(ROWS, Cp1=1),
    "surround the probe's axis": csv(ROWS[ROWS.yaw > 5]),
    "at least 16 flow directions": csv(ROWS[:10]),
    "one angle only": csv(ROWS.drop(columns=["p2", "p4"])),
    "on one line": csv(ROWS, pitch=0.1),
    "promise 700 . 95 rows": pcf(checks=95),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_gets_its_name_and_the_cause(cause):
    with pytest.raises(BadInput, match=f"^probe.csv.*{cause}"):
        Calibration.parse(BAD[cause], "probe.csv")


def test_a_frames_holes_are_found_by_name_and_a_scripts_mistakes_are_named():
    probe, flow = helpers.calibration(5, 40), np.array([[15.0, 2, -3]] * 2)
    frame = pd.DataFrame(
        ModelProbe(5).pressures(flow, np.zeros(2), 1.2), columns=probe.names, dtype="Float64"
    )
    frame.loc[1, "p2"] = pd.NA
    found = probe.reduce(frame.iloc[:, ::-1].assign(time=0.5))
    assert found.velocity[0] == pytest.approx(flow[0], abs=0.02)
    assert found.valid.tolist() == [True, False]
    with pytest.raises(BadInput, match="rows of equal length"):
        probe.reduce([[1, 2], [1]])
    with pytest.raises(BadInput, match="density must be one number"):
        probe.reduce(frame, density=np.ones(2))
