"""`kill -9` at random moments of surveys and campaigns, each of which is then resumed."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.daemon import new_lab
from benchmarks.tables import print_rows
from smartair.cli import demo_campaign
from smartair.client import ENDED
from smartair.files.store import Store

KILLS, AT_ONCE = 25, 5


def kill(lab, daemon, run_id):
    """Gives the run's store, which must open and be sound, and the time of death."""
    daemon.kill()
    died = time.monotonic()
    daemon.wait()
    store = Store(lab.data / run_id)
    assert store._db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return store, died


def survey_losses(seed):
    """Seconds of raw data missing after each kill. The rig's clock is real, and is this process's too."""
    chance, losses = random.Random(seed), []
    time.sleep(4 * seed)  # so that the daemons do not all start at once
    with new_lab() as lab:
        for turn in range(KILLS // AT_ONCE):
            daemon = lab.spawn(clock="real", simulation={"fan_speed_rpm": 30}, mover={"park_m": [0.15, 0, 0]})
            if turn:
                lab.client.resume()
            else:
                run_id = lab.submit(time_limit_s=600, fan_speed_rpm=30)
            lab.run_when(lambda run: run["step"] == "measuring")
            time.sleep(chance.uniform(0.5, 4))
            store, died = kill(lab, daemon, run_id)
            with store:
                segments = list(store.entries("segment"))
                assert len(segments) == turn + 1
                newest = {type(block): block.arrived[-1] for block in store.blocks(segments[-1])}
            losses.append(died - min(newest.values()))
    return losses


def campaign_losses():
    """Experiments that `status` had reported and the record then lacked."""
    chance, lost, run_id, kept = random.Random(0), [], None, []
    with new_lab() as lab:
        demo_campaign.prepare(lab.folder, seed=0)
        for _ in range(KILLS):
            daemon = lab.spawn(lab.folder / "rig.toml")
            if lab.client.status()["resumable"]:
                lab.client.resume()
            else:
                run_id, kept = lab.client.submit(lab.folder / "job.toml")["run"], []
            lab.run_when(lambda run: run["gate"] or run["state"] in ENDED)
            lab.ask({"command": "confirm"})
            time.sleep(chance.uniform(0, 2))
            reported = lab.client.status()["run"]["progress"].get("experiments", 0)
            store, _ = kill(lab, daemon, run_id)
            with store:
                before, kept = kept, list(store.entries("experiment").values())
            assert kept[: len(before)] == before
            assert [each["number"] for each in kept] == list(range(1, len(kept) + 1))
            lost.append(max(0, reported - len(kept)))
    return lost


def main():
    with ThreadPoolExecutor(AT_ONCE) as pool:
        losses = [loss for part in pool.map(survey_losses, range(AT_ONCE)) for loss in part]
    lost = campaign_losses()
    rows = [
        ("survey", KILLS, len(losses), f"{max(losses):.2f} s of raw data"),
        ("campaign", KILLS, len(lost), f"{max(lost)} finished experiments; none was counted twice"),
    ]
    print_rows("Kind | Kills | Runs that opened and resumed | Most that was missing", rows)


if __name__ == "__main__":
    main()
