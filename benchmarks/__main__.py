"""Run every benchmark, each in a process of its own. It takes about two hours on two cores."""

import os
import subprocess
import sys
from pathlib import Path

for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
    if "def main(" in path.read_text():
        print(f"\n## {path.stem}\n", flush=True)
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([sys.executable, "-m", f"benchmarks.{path.stem}"], env=environment, check=True)
