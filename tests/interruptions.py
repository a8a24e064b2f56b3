"""Stops `adaudit run` at a seeded moment, and checks what is left. Each run is forked from one warm process."""

import errno
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import threading
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from audit_pipeline.cli.main import main
from audit_pipeline.evidence import integrity
from audit_pipeline.evidence.builds import published_assets, result_files
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from tests.records import LOAN, ad, as_page
from tests.support import adaudit, all_tables, saved

# Not polars, nor anything that imports it: its threads do not survive a fork.
_WARM = ["dagster", "great_expectations", "pytest", "scipy.stats", "sqlalchemy"]
_ROOM = 4096


def _run(arguments, log, how, moment, part_records):
    """A write is a file opened for writing, renamed or removed. Their number is left beside the log."""
    writes = count(1)

    def at_write(event, details):
        if event in ("os.rename", "os.remove") or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
            number = next(writes)
            if how == "kill" and number == int(moment):
                threading.Timer(moment % 1 / 50, os.kill, (os.getpid(), signal.SIGKILL)).start()
            if how == "size limit" and number == int(moment):  # This also stops polars, DuckDB and SQLite.
                resource.setrlimit(resource.RLIMIT_FSIZE, (_ROOM, _ROOM))
            if how == "no space" and number >= moment and event == "open" and not isinstance(details[0], int):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), details[0])

    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    from audit_pipeline.snapshots import ad_parts

    ad_parts.PART_RECORDS = part_records
    sys.addaudithook(at_write)
    main(arguments, standalone_mode=bool(how))
    log.with_suffix(".writes").write_text(str(next(writes)))


@dataclass
class Trial:
    """One more file is imported into a copy of `start`, or into a new study."""

    folder: Path
    start: Study | None

    def __post_init__(self):
        self.file = saved(self.folder / "more.json", as_page([ad(1, LOAN, 0.3), ad(6), ad(7, LOAN, 0.6)]))
        self.before = all_tables(self.start) if self.start else None
        clean = self._fresh_study()
        status, output = self._run(clean)
        assert status == 0, output
        self.writes, self.after = int(self._log.with_suffix(".writes").read_text()), all_tables(clean)

    def interrupt(self, how, seed):
        """Returns the exit status and output of the run that was stopped."""
        # A disk that fills at the very end can leave the run nothing that it must write.
        latest = self.writes - 1 if how == "kill" else self.writes * 0.8
        moment, study = random.Random(seed).uniform(1, latest), self._fresh_study()
        earlier = read_ledger(study)
        stopped = self._run(study, how, moment)

        ledger = read_ledger(study)
        assert ledger[: len(earlier)] == earlier
        assert integrity.source_faults(study, integrity.stored_sources(ledger)) == {}
        assert (all_tables(study) if study.database.exists() else None) in (self.before, self.after)

        adaudit(study, "run", self.file)
        assert all_tables(study) == self.after
        ledger = read_ledger(study)
        recorded = result_files(published_assets(ledger))
        assert {"audit.duckdb", "report/index.html"} <= recorded.keys()
        assert recorded == {path: sha256_file(study.root / path) for path in recorded}
        assert integrity.dropped_entries(study) == []
        return stopped

    @property
    def _log(self):
        return self.folder / "output.txt"

    def _fresh_study(self):
        study = Study.at(self.folder / "study")
        shutil.rmtree(study.root, ignore_errors=True)
        if self.start:
            shutil.copytree(self.start.root, study.root)
        return study

    def _run(self, study, how=None, moment=0):
        from audit_pipeline.snapshots import ad_parts

        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_WARM)
        self._log.unlink(missing_ok=True)
        arguments = ["run", str(self.file), "--study", str(study.root)]
        process = context.Process(target=_run, args=(arguments, self._log, how, moment, ad_parts.PART_RECORDS))
        process.start()
        process.join(300)
        process.kill()
        return process.exitcode, self._log.read_text()
