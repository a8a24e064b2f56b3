"""A command's time and memory, whole and by stage."""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import psutil

from audit_pipeline.storage.study import Study

OVERHEAD = "imports and run set-up"


@dataclass(frozen=True)
class Measured:
    began: float
    seconds: float
    memory: list[tuple[float, float]]
    """The time, and the gigabytes resident in the command's largest process."""
    output: str

    def peak(self, start: float = 0, end: float = float("inf")) -> float:
        """The most in this span. One that fell between two samples has the sample before it."""
        before = [size for moment, size in self.memory if moment < start][-1:]
        return max([size for moment, size in self.memory if start <= moment <= end] or before or [0])


def measure(*arguments: object) -> Measured:
    """Runs Python with these arguments."""
    command, memory = [sys.executable, *map(str, arguments)], []
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        began = time.time()
        process = psutil.Popen(command, stdout=output, stderr=output)
        parts = (process,)
        while process.poll() is None:
            with suppress(psutil.Error):
                # Looking for children reads every process's status, which would slow what is measured.
                parts = parts if len(memory) % 20 else (process, *process.children(recursive=True))
                memory.append((time.time(), max(part.memory_info().rss for part in parts if part.is_running()) / 1e9))
            time.sleep(0.05)
        seconds = time.time() - began
        output.seek(0)
        printed = output.read()
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{printed[-2000:]}")
    return Measured(began, seconds, memory, printed)


def by_stage(study: Study, run: Measured) -> dict[str, tuple[float, float]]:
    """Seconds and peak gigabytes, from the times at which Dagster started and ended each step."""
    from audit_pipeline.assets.graph import STEPS
    from audit_pipeline.assets.runs import open_instance

    with open_instance(study) as instance:
        steps = [step for run_id in instance.get_run_ids() for step in instance.get_run_step_stats(run_id)]
    spans = defaultdict(list, {step.table.stage: [] for step in STEPS.values()})
    for step in steps:
        if step.start_time and step.end_time and run.began <= step.start_time <= run.began + run.seconds:
            stage = STEPS[step.step_key].table.stage if step.step_key in STEPS else "raw"
            spans[stage].append((step.start_time, step.end_time))
    stages = {
        stage: (sum(end - start for start, end in found), max(run.peak(*span) for span in found))
        for stage, found in spans.items()
        if found
    }
    return {OVERHEAD: (run.seconds - sum(seconds for seconds, _ in stages.values()), run.peak()), **stages}
