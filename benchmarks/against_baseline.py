"""Measures adaudit beside a pandas script, turn and turn about, and prints each target with its figure.

The baseline is run as `python SCRIPT PAGES_DIR OUT_DIR`, and prints `snapshots N s` once it has written parquet.
Every time of adaudit's is that of a whole process, imports included. Times are medians; memory is the highest
resident size, summed over a command's processes. Scratch files go to TMPDIR: the ten-fold run needs about 20 times
the size of the pages.
"""

import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from itertools import chain, islice
from pathlib import Path
from statistics import median

import polars as pl
import workloads
from measuring import Measured, by_stage, measure

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.build import Build
from audit_pipeline.storage.study import Study

ADAUDIT = ("-m", "audit_pipeline")
HEAVY = ("dagster", "great_expectations", "sklearn")
SNAPSHOTS_ALONE = """
import sys
from pathlib import Path
from audit_pipeline.cli.main import main

@main.command()
def snapshots():
    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.assets.runs import run_build, run_import
    from audit_pipeline.storage.study import Study
    study = Study.at(sys.argv[2])
    run_import(study, [Path(sys.argv[1])])
    run_build(study, [name for name, step in STEPS.items() if step.table.stage in ("raw", "snapshots")])

main(["snapshots"])
"""


class Results:
    def __init__(self) -> None:
        self.runs: dict[str, list[Measured]] = defaultdict(list)
        self.stages: dict[str, list[dict[str, tuple[float, float | None]]]] = defaultdict(list)
        self.parsed_again = self.classified = 0

    def add(self, name: str, run: Measured, study: Study | None = None) -> None:
        print(f"{name}: {run.seconds:.1f} s, {run.peak():.2f} GB", file=sys.stderr)
        self.runs[name].append(run)
        if study:
            self.stages[name].append(by_stage(study, run))

    def seconds(self, name: str) -> float:
        return median(run.seconds for run in self.runs[name])

    def peak(self, name: str) -> float:
        return max(run.peak() for run in self.runs[name])


def one_round(results: Results, pages: Path, more: Path, baseline: Path, folder: Path) -> None:
    study = Study.at(folder / "study")
    results.add("baseline", measure(baseline, pages, folder / "baseline"))
    results.add("snapshots", measure("-c", SNAPSHOTS_ALONE, pages, folder / "snapshots"))
    results.add("whole", measure(*ADAUDIT, "run", pages, "--study", study.root), study)
    results.add("unchanged", measure(*ADAUDIT, "run", "--study", study.root))
    paths = [study.root / path for path in Build(study, STEPS).read("sources")["parsed_path"].drop_nulls()]
    parsed, classified = {path: path.stat().st_mtime_ns for path in paths}, texts_classified(study)
    results.add("added", measure(*ADAUDIT, "run", more, "--study", study.root), study)
    results.parsed_again += sum(path.stat().st_mtime_ns != written for path, written in parsed.items())
    results.classified = max(results.classified, texts_classified(study) - classified)
    shutil.rmtree(folder)


def texts_classified(study: Study) -> int:
    """Every answer of the classifier is saved, also one that it had given before."""
    model_id = Build(study, STEPS).read("classifier")["model_id"].item()
    return sum(pl.read_parquet(path.read_bytes()).height for path in study.derived.glob(f"predictions/{model_id}-*/*"))


def print_targets(results: Results, added: int, times: int) -> None:
    def row(work: str, name: str, versus: tuple[str, float], most: float, gigabytes: float | None = None) -> None:
        ratio, peak, seconds = results.seconds(name) / versus[1], results.peak(name), results.seconds(name)
        spread = sorted(run.seconds for run in results.runs[name])
        target = f"{most:g}" + (f", under {gigabytes} GB" if gigabytes else "")
        met = ratio <= most and (gigabytes is None or peak < gigabytes)
        print(
            f"| {work} | {seconds:.1f} s ({spread[0]:.1f} to {spread[-1]:.1f}) | {peak:.2f} GB "
            f"| {ratio:.2f} of {versus[0]} | {target} | {'yes' if met else 'NO'} |"
        )

    baseline = ("the baseline", results.seconds("baseline"))
    stated = [re.search(r"^snapshots ([\d.]+) s", run.output, re.MULTILINE) for run in results.runs["baseline"]]
    to_parquet = median(max(float(found[1]), 0.01) if found else float("nan") for found in stated)
    print(f"Baseline: {baseline[1]:.1f} s and {results.peak('baseline'):.2f} GB; {to_parquet:.1f} s to parquet.")
    print("\n| Work | Time | Peak memory | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    row("A whole run on a new study", "whole", baseline, 0.7, 2)
    row("Raw store and gated snapshots alone", "snapshots", ("its time to parquet", to_parquet), 0.4)
    row("Adding 1% new ads", "added", baseline, 0.35)
    row("Nothing changed", "unchanged", baseline, 0.06)
    if "large" in results.runs:
        row(f"{times} times the ads", "large", ("the whole run", results.seconds("whole")), 1.1 * times, 4)
    print(f"\nAdding {added:,} ads parsed {results.parsed_again} old sources", end=" ")
    print(f"and classified {results.classified:,} texts.")
    imported = set(re.findall(r"\| +(\w+)", measure("-X", "importtime", *ADAUDIT, "--help").output))
    print(f"Of {', '.join(HEAVY)}, `adaudit --help` imports {', '.join(imported.intersection(HEAVY)) or 'none'}.")


def print_stages(results: Results) -> None:
    def cell(name: str, stage: str) -> str:
        found = [stages[stage] for stages in results.stages[name] if stage in stages]
        peaks = [peak for _, peak in found if peak]
        return f"{median(seconds for seconds, _ in found):.1f} s" + (f", {max(peaks):.2f} GB" if peaks else "")

    print(f"\n| Stage | {' | '.join(results.stages)} |\n|---{'|---' * len(results.stages)}|")
    for stage in results.stages["whole"][0]:
        print(f"| {stage} | {' | '.join(cell(name, stage) for name in results.stages)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="?", type=Path, help="a folder of API pages [default: generated ones]")
    parser.add_argument("baseline", nargs="?", type=Path, default=Path(__file__).with_name("pandas_notebook.py"))
    parser.add_argument("rounds", nargs="?", type=int, default=3)
    parser.add_argument("--rounds", type=int, dest="named_rounds", metavar="N", help="[default: 3]")
    parser.add_argument("--ads", type=int, default=141_063, help="how many to generate [default: %(default)s]")
    parser.add_argument("--times", type=int, default=10, help="the size of the one large run; 0 for none")
    options, results = parser.parse_args(), Results()
    rounds = options.named_rounds or options.rounds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pages = options.pages or workloads.write(workloads.generated(options.ads), folder / "pages")
        ads = sum(1 for _ in workloads.read(pages))
        if not ads or rounds < 1:
            parser.error("there must be a page of ads, and a round")
        added = max(ads // 100, 1)
        more = workloads.write(workloads.renamed(islice(workloads.read(pages), added), 0), folder / "more")
        for _ in range(rounds):
            one_round(results, pages, more, options.baseline, folder / "round")
        if options.times:
            copies = chain.from_iterable(workloads.renamed(workloads.read(pages), n) for n in range(options.times))
            large, study = workloads.write(copies, folder / "large"), Study.at(folder / "study")
            results.add("large", measure(*ADAUDIT, "run", large, "--study", study.root), study)
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    print(f"{ads:,} {'' if options.pages else 'synthetic '}ads, {len(STEPS)} assets, rounds: {rounds}; {machine}.")
    print_targets(results, added, options.times)
    print_stages(results)


if __name__ == "__main__":
    main()
