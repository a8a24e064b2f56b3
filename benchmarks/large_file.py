"""Time and peak memory of importing one large JSON lines file of synthetic ads, beside pandas on a tenth of it.

usage: large_file.py [GIGABYTES]
"""

import json
import sys
import tempfile
from itertools import count
from pathlib import Path

from measuring import measure
from workloads import generated, renamed

IMPORT = """
import sys
from pathlib import Path
from audit_pipeline.assets.runs import run_import
from audit_pipeline.storage.study import Study
print(run_import(Study.at(sys.argv[2]), [Path(sys.argv[1])]).frame["ads"].item())
"""
PANDAS = "import sys, pandas; print(len(pandas.read_json(sys.argv[1], lines=True)))"


def write_lines(path: Path, size: float) -> Path:
    ads, copies = list(generated(5000)), count()
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            file.writelines(json.dumps(ad) + "\n" for ad in renamed(ads, next(copies)))
    return path


def main(gigabytes: str = "2") -> None:
    for name, script, size in (("adaudit", IMPORT, float(gigabytes)), ("pandas", PANDAS, float(gigabytes) / 10)):
        with tempfile.TemporaryDirectory() as folder:
            path = write_lines(Path(folder, "ads.jsonl"), size * 1e9)
            run = measure("-c", script, path, Path(folder, "study"))
            ads, written = int(run.output.split()[-1]), path.stat().st_size / 1e9
        print(f"{name}: {written:.2f} GB, {ads:,} ads: {run.seconds:.0f} s, {run.peak():.2f} GB of memory")


if __name__ == "__main__":
    main(*sys.argv[1:])
