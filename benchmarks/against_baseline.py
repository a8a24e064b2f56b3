"""Measures a first run of adaudit beside a pandas script, turn and turn about, and then an update of that study.

The baseline is run as `python SCRIPT PAGES_DIR OUT_DIR`. Each time is that of a whole process, imports included, and
memory is the largest process's peak. Scratch files go to TMPDIR, and take about twice the size of the pages.
"""

import argparse
import os
import platform
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import median

import workloads
from measuring import Measured, by_stage, measure

from audit_pipeline.storage.study import Study

BASELINE, FIRST, UPDATE, UNCHANGED = "The baseline", "A first run", "An update", "Nothing changed"


def one_round(pages: Path, update: Path | None, baseline: Path | None, folder: Path) -> dict[str, Measured]:
    study = Study.at(folder / "study")
    runs = {BASELINE: measure(baseline, pages, folder / "baseline")} if baseline else {}
    for work, paths in ((FIRST, [pages]), *([(UPDATE, [update])] if update else []), (UNCHANGED, [])):
        run = runs[work] = measure("-m", "audit_pipeline", "run", *paths, "--study", study.root)
        stages = (f"{stage} {seconds:.1f} s, {peak:.2f} GB" for stage, (seconds, peak) in by_stage(study, run).items())
        print(f"{work}: {run.seconds:.1f} s; {'; '.join(stages)}", flush=True)
    return runs


def print_table(runs: dict[str, list[Measured]]) -> None:
    seconds = {work: median(run.seconds for run in found) for work, found in runs.items()}
    print("\n| Work | Time | Ratio | Peak memory |\n|---|---|---|---|")
    for work, found in runs.items():
        versus = BASELINE if work in (BASELINE, FIRST) and BASELINE in runs else FIRST
        ratio = f"{seconds[work] / seconds[versus]:.2f} of {versus.lower()}"
        print(f"| {work} | {seconds[work]:.1f} s | {ratio} | {max(run.peak() for run in found):.2f} GB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="?", type=Path, help="a folder of API pages [default: generated ones]")
    parser.add_argument("baseline", nargs="?", type=Path, default=Path(__file__).with_name("pandas_notebook.py"))
    parser.add_argument("--update", type=Path, help="a folder of later pages [default: 1%% more generated ads]")
    parser.add_argument("--alone", action="store_true", help="leave out the baseline, which holds all ads in memory")
    parser.add_argument("--rounds", type=int, default=3, help="[default: %(default)s]")
    parser.add_argument("--ads", type=int, default=141_063, help="how many to generate [default: %(default)s]")
    parser.add_argument("--countries", action="store_true", help="generate 2,000 advertisers, each in 27 countries")
    options, runs = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder, pages, update = Path(name), options.pages, options.update
        if options.countries:
            pages = workloads.many_countries(folder / "pages")
        elif not pages:
            pages = workloads.write(workloads.generated(options.ads), folder / "pages")
            more = workloads.renamed(islice(workloads.read(pages), max(options.ads // 100, 1)), 0)
            update = update or workloads.write(more, folder / "more")
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as scratch:
                for work, run in one_round(
                    pages, update, None if options.alone else options.baseline, Path(scratch)
                ).items():
                    runs[work].append(run)
    print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}.")
    print_table(runs)


if __name__ == "__main__":
    main()
