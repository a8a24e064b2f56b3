"""Times a whole `adaudit run` on a new study beside a baseline script, turn and turn about.

usage: against_baseline.py PAGES_DIR BASELINE_SCRIPT [ROUNDS]

The baseline is run as `python BASELINE_SCRIPT PAGES_DIR OUT_DIR`. Memory is the peak resident size, summed over
each command's processes.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median

import psutil


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and gigabytes."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(part.memory_info().rss for part in (process, *process.children(recursive=True))))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - began, peak / 1e9


def main(pages: str, baseline: str, rounds: str = "3") -> None:
    commands = {"baseline": [baseline, pages], "adaudit": ["-m", "audit_pipeline", "run", pages, "--study"]}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for _ in range(int(rounds)):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as out:
                results[name].append(measure([sys.executable, *command, out]))
    for name, runs in results.items():
        seconds, sizes = zip(*runs, strict=True)
        print(f"{name}: {median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f}), {max(sizes):.2f} GB")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
