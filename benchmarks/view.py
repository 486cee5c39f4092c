"""What the live page's server and the report cost, on runs of the two demos or on the folders named."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from smartair.client import Client
from smartair.encoding import to_json
from smartair.view.figures import Choice
from smartair.view.live import Daemon, Look, Runs
from smartair.view.report import write_report


def costs(folder: Path, scratch: Path) -> list[str]:
    runs, held, cells = Runs(Daemon(Client(f"ipc://{scratch}/none")), folder.parent), set[str](), []
    for choice in Choice(), Choice(), Choice(quantity="cp", pair="0,1"):
        began = time.process_time()
        answer = runs.look(Look(run=folder.name, choice=choice, held=frozenset(held)))
        size = len(to_json(answer))
        cells.append(f"{1000 * (time.process_time() - began):.0f} ms, {size / 1000:.0f} kB")
        held |= answer["parts"].keys()
    began = time.process_time()
    write_report(folder, report := scratch / "report.html", overwrite=True)
    return [*cells, f"{time.process_time() - began:.1f} s, {report.stat().st_size / 1e6:.1f} MB"]


def demo_run(kind: str, scratch: Path) -> Path:
    command = [sys.executable, "-m", "smartair", "demo", kind, "--no-browser", "--out", str(scratch / kind)]
    subprocess.run(command, check=True, capture_output=True)
    return next((scratch / kind / "runs").glob("0*"))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folders = [*map(Path, sys.argv[1:])] or [demo_run(kind, scratch) for kind in ("survey", "campaign")]
        print("| Run | Opening it | A poll, nothing new | Another quantity or pair | The report |")
        print("|---|---|---|---|---|")
        for folder in folders:
            print(f"| {folder.name} | {' | '.join(costs(folder, scratch))} |")


if __name__ == "__main__":
    main()
