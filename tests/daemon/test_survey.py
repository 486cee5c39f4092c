"""Surveys from end to end, on the simulated rig."""

import numpy as np
import pytest
import xarray

from smartair.blocks import Pressures, Samples
from smartair.field.region import grid_points
from smartair.files.store import Store
from smartair.files.surveys import SurveyPlan, replay
from smartair.sim.flow import Flow
from smartair.sim.vortex import tip_vortex
from tests.daemon.labs import until

TRUTH = Flow(tip_vortex())
WAKE_LINE = {"lower_m": [0.15, -0.15, 0.1], "upper_m": [0.15, 0.1, 0.1]}


def field_of(lab, run_id):
    return xarray.load_dataset(lab.data / run_id / "field.nc", engine="h5netcdf")


def errors_of(field):
    points = grid_points([field[axis].values for axis in "xyz"])
    return TRUTH.errors(points, np.stack([field[name].values.ravel() for name in "puvw"], 1))


def samples_of(lab, run_id):
    with Store(lab.data / run_id) as store:
        return Samples.join(list(replay(store, SurveyPlan.of(store))))


def test_the_default_survey_ends_when_it_is_good_enough(lab):
    lab.start()
    run = lab.ended(lab.submit(method=None, planner=None, time_limit_s=120, accuracy_percent=2))
    assert run["state"] == "finished"
    assert "accuracy" in run["reason"]
    assert run["progress"]["accuracy"] < 0.025
    assert run["progress"]["seconds"] < 60
    field = field_of(lab, run["id"])
    assert errors_of(field)["velocity"] < 0.02
    assert errors_of(field)["cp"] < 0.01
    assert field.attrs["simulated"] == 1
    assert field.attrs["reference_speed"] == pytest.approx(20, rel=0.002)
    assert {"cp", "cp_total", "p_total", "vorticity_x", "u_rms", "u_error", "measured"} <= set(field)
    assert Flow(field).region.free.tolist() == [False, True, True], "a measured field can be flown again"


@pytest.mark.parametrize(
    ("planner", "ending"), [("raster", "raster is complete"), ("grid", "grid is complete")]
)
def test_a_traverse_ends_when_it_is_complete(lab, planner, ending):
    lab.start()
    queued = lab.client.submit(lab.job(planner=planner, spacing_m=0.2, dwell_s=0.2, time_limit_s=600))
    run = lab.ended(queued["run"])
    assert ending in run["reason"]
    assert run["progress"]["seconds"] < queued["estimated_s"] < 100


def test_a_survey_goes_through_its_steps_and_keeps_its_raw_data(lab):
    client = lab.start(simulation={"zero_drift_pa_h": 100})
    run_id = lab.submit(confirm_fans=True)
    assert "600 rpm" in lab.run_when(lambda run: run["gate"])["gate"]
    assert client.status()["fans_rpm"] == [0]
    client.confirm("the operator")
    run = lab.ended(run_id)

    events = lab.events(run_id)
    steps = ["tare taken", "confirmed", "fans set", "measuring", "fans set", "tare taken", "zero drift"]
    assert [event["event"] for event in events if event["event"] in steps] == steps
    assert next(event for event in events if event["event"] == "confirmed")["by"] == "the operator"
    assert run["progress"]["zero_drift_pa"] > 0.5
    assert client.status()["position_m"] == pytest.approx([0, 0, 0.45], abs=1e-3)
    assert run["progress"]["seconds"] == pytest.approx(5)
    assert run["progress"]["samples"] == pytest.approx(5000, abs=2) == len(samples_of(lab, run_id))
    with Store(lab.data / run_id) as store:
        (segment,) = store.entries("segment")
        raw = Pressures.join([block for block in store.blocks(segment) if isinstance(block, Pressures)])
    assert np.diff(raw.time) == pytest.approx(0.001)


DEFECTS = {
    "zero offsets": {"simulation": {"offset_pa": 2.5}},
    "hot, thin, wet air": {"air": {"pressure_pa": 80_000, "temperature_c": 40, "humidity_percent": 90}},
    "tunnel drift": {"simulation": {"speed_drift_percent": 5}},
    "clock errors": {"scanner": {"clock_error_ppm": 4000}, "mover": {"clock_error_ppm": -4000}},
    "tubing lag": {"simulation": {"lag_s": 0.06}, "probe": {"lag_s": 0.06}},
    "turned frames": {
        "mover": {"origin_m": [1, -2, 0.5], "rotation_deg": [10, 80, -35]},
        "probe": {"tool_offset_m": [0.1, 0.2, -0.3], "mounting_deg": [90, 20, 5]},
        "simulation": {"attitude_deg": [30, 10, -15]},
    },
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_the_field_comes_out_right_despite(lab, defect):
    changes = DEFECTS[defect]
    lab.start(**changes)
    attitude = changes.get("simulation", {}).get("attitude_deg")
    job = {"method": "smooth", "accuracy_percent": 0, "time_limit_s": 12, "field_spacing_m": 0.005}
    run = lab.ended(lab.submit(region=WAKE_LINE, attitude_deg=attitude, **job))
    field = field_of(lab, run["id"])
    # The wind at the start is the reference, and the field is given for that wind.
    scale = 20 / field.attrs["reference_speed"]
    for name in "uvw":
        field[name] *= scale
    field["p"] = field["cp"] * 0.5 * 1.2 * 20**2
    assert errors_of(field)["velocity"] < 0.01
    assert errors_of(field)["cp"] < 0.004
    if defect != "tunnel drift":
        assert scale == pytest.approx(1, abs=0.002)


def test_a_sweep_measures_the_lag(lab):
    client = lab.start(simulation={"lag_s": 0.04}, probe={"lag_s": 0.01})
    client.tare()
    found = client.lag([0.15, -0.15, 0.26], [0.15, 0.15, 0.26], fan_speed_rpm=600)
    assert found["lag_s"] == pytest.approx(0.04, abs=0.004)
    assert lab.station.wind.setpoint == 0


@pytest.mark.parametrize("pitot", [{"total_channel": 8}, None])
def test_lost_wind_pauses_the_run_and_its_samples_are_left_out(lab, pitot):
    client = lab.start(pitot=pitot)
    run_id = lab.submit(region=WAKE_LINE, reference_speed_m_s=20, time_limit_s=25, accuracy_percent=0)
    lab.measuring(3)
    tunnel, clock = lab.station.wind.link.device.tunnel, lab.station.clock
    lab.inside(lambda: tunnel.set_fans(clock.now(), 0))
    assert "wind was lost" in lab.run_when(lambda run: run["state"] == "paused")["reason"]
    lab.inside(lambda: tunnel.set_fans(clock.now(), 600))
    client.resume()
    assert lab.ended(run_id)["progress"]["seconds"] == pytest.approx(25)
    samples = samples_of(lab, run_id)
    outer = samples[samples.valid & (samples.position[:, 1] > 0.06)]
    assert outer.values["u"].min() > 18.5
    assert errors_of(field_of(lab, run_id))["velocity"] < 0.015


def test_with_manual_fans_a_tare_is_refused_while_air_moves_and_blocks_the_start(lab):
    client = lab.start(fans=None)
    tunnel, clock = lab.station.motion.link.device.tunnel, lab.station.clock

    def fans(rpm):
        lab.inside(lambda: tunnel.set_fans(clock.now() - 10, rpm))

    def pass_gate(words, rpm):
        lab.run_when(lambda run: words in (run["gate"] or ""))
        fans(rpm)
        client.confirm()

    fans(600)
    with pytest.raises(Exception, match="no tare while air moves"):
        client.tare()
    run_id = lab.submit(fan_speed_rpm=None)
    pass_gate("no recent tare", 0)
    pass_gate("Bring the fans up", 600)
    lab.run_when(lambda run: "closing tare" in (run["gate"] or ""))
    assert (lab.data / run_id / "field.nc").exists(), "the result does not wait for the operator"
    pass_gate("closing tare", 0)
    assert lab.ended(run_id)["state"] == "finished"


def test_a_tare_that_grew_old_at_the_gate_is_taken_again(lab):
    client = lab.start(scanner={"tare_max_age_s": 30})
    run_id = lab.submit(confirm_fans=True, time_limit_s=1)
    lab.run_when(lambda run: run["gate"])

    async def wait_a_minute():
        with lab.station.clock.hurry(1):
            await lab.station.clock.sleep(60)

    lab.inside(wait_a_minute)
    client.confirm()
    lab.ended(run_id)
    steps = [event["event"] for event in lab.events(run_id)]
    assert steps[steps.index("confirmed") :][1:3] == ["tare taken", "fans set"]


def test_an_old_tare_does_not_serve(lab):
    client = lab.start(fans=None, scanner={"tare_max_age_s": 1})
    client.tare()
    until(lambda: client.status()["tare_age_s"] is None)
    lab.submit(fan_speed_rpm=None)
    assert "no recent tare" in lab.run_when(lambda run: run["gate"])["gate"]


def test_the_probe_goes_round_a_model_and_the_field_is_masked_there(lab):
    sting = {
        "shape": "cylinder",
        "name": "sting",
        "start_m": [-1, 0, 0.15],
        "end_m": [1, 0, 0.15],
        "radius_m": 0.04,
    }
    lab.start(keep_out=[sting])
    run = lab.ended(lab.submit(method=None, planner=None, time_limit_s=12))
    assert run["state"] == "finished"
    _, y, z = samples_of(lab, run["id"]).position.T
    assert np.nanmin(np.hypot(y, z - 0.15)) > 0.04 + 0.003 + 0.01
    u = field_of(lab, run["id"])["u"].isel(x=0)
    assert np.isnan(u.sel(y=0, z=0.15, method="nearest"))
    assert np.isfinite(u.sel(y=[-0.12, 0.12], z=0.15, method="nearest")).all()


def test_a_wrong_attitude_is_refused_before_anything_moves(lab):
    client = lab.start()
    run = lab.ended(lab.submit(attitude_deg=[0, 0, 20]))
    assert run["state"] == "failed"
    assert "attitude_deg" in run["reason"]
    assert client.status()["position_m"] == pytest.approx([0, 0, 0.45], abs=1e-3)


def test_in_a_slow_flow_the_probe_moves_slowly(lab):
    lab.start(air={"density_kg_m3": 1000}, simulation={"fan_speed_rpm": 24_000})
    run = lab.ended(lab.submit())
    samples = samples_of(lab, run["id"])
    speeds = np.linalg.norm(np.diff(samples.position[::100], axis=0), axis=1) / 0.1
    assert np.nanmax(speeds) == pytest.approx(0.5 * np.tan(np.radians(15)), rel=0.05)


@pytest.mark.parametrize("planner", ["information", "raster"])
def test_a_survey_with_no_valid_samples_ends_and_says_why(lab, planner):
    lab.start(scanner={"full_scale_pa": 100}, pitot=None)
    job = {"method": "smooth", "planner": planner, "reference_speed_m_s": 20, "time_limit_s": 600}
    run = lab.ended(lab.submit(region=WAKE_LINE, **job))
    assert run["state"] == "failed"
    assert "saturated" in run["reason"]
    assert run["progress"]["seconds"] < 60


def test_a_reference_sensor_gives_phase_averages_and_a_channel_gives_a_scalar(lab):
    time, y = np.arange(16) / 160, np.linspace(-0.2, 0.2, 41)
    wave = 2 * np.sin(20 * np.pi * time)[:, None] * np.exp(-((y / 0.08) ** 2))
    xarray.Dataset(
        {
            name: (("time", "x", "y", "z"), (level + wave * (name == "v"))[:, None, :, None])
            for name, level in zip("puvw", (0, 20, 0, 0), strict=True)
        },
        {"time": time, "x": [0.15], "y": y, "z": [0.1]},
        {"reference_speed": 20, "density": 1.2},
    ).to_netcdf(lab.folder / "shedding.nc", engine="h5netcdf")
    scalars = {"temperature": {"channel": 10, "scale": 0.01, "offset": 293, "unit": "K"}}
    lab.start(simulation={"flow": "shedding.nc"}, phase={"channel": 9}, scalars=scalars)
    run = lab.ended(lab.submit(region=WAKE_LINE, method="smooth", accuracy_percent=0, time_limit_s=15))
    mean, phases = field_of(lab, run["id"]), xarray.load_dataset(lab.data / run["id"] / "phases-of-field.nc")
    assert mean["temperature"].attrs["units"] == "K"
    assert mean["temperature"].values == pytest.approx(293, abs=0.05)
    assert np.abs(mean["v"]).max() < 0.1
    amplitude = np.sqrt(2 * (phases["v"] ** 2).mean("phase")).values.ravel()
    assert amplitude == pytest.approx(2 * np.exp(-((mean["y"].values / 0.08) ** 2)), abs=0.2)


def test_a_live_field_is_kept_only_while_a_page_watches(lab):
    client = lab.start()
    run_id = lab.submit(region=WAKE_LINE, method="smooth", accuracy_percent=0, time_limit_s=6000)
    live = lab.data / run_id / "live.nc"
    lab.measuring(5)
    assert not live.exists()
    until(lambda: client.call("watch", live=True) and live.exists())
    assert errors_of(xarray.load_dataset(live))["velocity"] < 0.03
    client.stop()
    lab.ended(run_id)
    assert not live.exists()
