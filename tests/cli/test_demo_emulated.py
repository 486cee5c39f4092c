import pytest
import tomli_w

from smartair.cli import demo_emulated
from smartair.errors import Refused
from tests.cli.test_commands import smartair  # noqa: F401
from tests.drivers.rigs import EXAMPLES, FULL_WIND_RPM, example_rig

CAMPAIGN = EXAMPLES / "jobs/modbus-campaign.toml"


def test_one_command_runs_a_campaign_and_plays_its_operator(smartair, tmp_path):  # noqa: F811
    example_rig("operator-campaign", tmp_path)
    job = {
        "kind": "campaign",
        "fan_speed_rpm": FULL_WIND_RPM,
        "terrain": {"family": "uniform", "height_mm": 20},
        "profile": {"heights_mm": [400, 500], "probes": 1, "settle_s": 0},
        "benchmark": {"repeats": 3},
        "study": {"budget": 1},
    }
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/rig.toml").write_text(tomli_w.dumps(job))
    result = smartair("demo", "campaign", "--rig", "rig.toml", "--json")
    assert result["simulated"] and "0 of 1 experiments" in result["reason"]
    assert len((tmp_path / result["table"]).read_text().splitlines()) == 1 + 4


@pytest.mark.parametrize("height", [0.55, 0.5])
def test_where_homing_is_refused_the_operator_vouches_only_for_the_origin(lab, height):
    post = {"shape": "box", "lower_m": [0.3, 0, 0], "upper_m": [0.31, 0.01, 0.2]}
    rig = example_rig("modbus-campaign", lab.folder, keep_out=[post], mover={"park_m": [0.3, 0, height]})
    with demo_emulated.stage("campaign", lab.folder / "rig.toml", CAMPAIGN) as stage:
        client = lab.start(rig)
        if height == 0.55:
            stage.make_ready(client)
            assert client.status()["position_m"] == pytest.approx([0.3, 0, height])
        else:
            with pytest.raises(Refused, match="homing could hit"):
                stage.make_ready(client)
        lab.shut_down()


@pytest.mark.parametrize(
    ("changes", "arguments", "cause"),
    [
        ({"fans": {"host": "fans.invalid"}}, ["campaign", "--job", CAMPAIGN], "on loopback only"),
        ({"simulation": None}, ["campaign", "--job", CAMPAIGN], "needs a [simulation] table"),
        ({"fans": {"driver": "simulated-fans"}}, ["campaign", "--job", CAMPAIGN], "has no emulator"),
        ({}, ["campaign"], "--job: name one"),
        ({}, ["--job", CAMPAIGN], "run `smartair demo campaign`"),
        ({}, ["--seconds", 5], "do not go with --rig"),
    ],
)
def test_what_is_refused_starts_no_daemon(smartair, tmp_path, monkeypatch, changes, arguments, cause):  # noqa: F811
    monkeypatch.delattr("smartair.cli.demo._daemon")
    example_rig("modbus-campaign", tmp_path, **changes)
    assert cause in smartair("demo", *arguments, "--rig", "rig.toml", fails=True)
    assert not (tmp_path / "demo-1").exists()
