"""The commands and their options. Each imports what it needs when it runs, so that `--help` is instant."""

import atexit
import ctypes
import gc
import io
import os
import platform
import sys
from typing import Any

import click

from audit_pipeline import __version__
from audit_pipeline.cli.commands import collect, evidence, monitor, paired, publish
from audit_pipeline.cli.commands.checks import checks
from audit_pipeline.cli.commands.collect import demo
from audit_pipeline.cli.commands.label import label
from audit_pipeline.cli.commands.review import review
from audit_pipeline.cli.commands.run import run
from audit_pipeline.cli.options import STUDY_HELP, named_folder, study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import failed_to_write
from audit_pipeline.storage.study import Study
from audit_pipeline.tables import MODES
from audit_pipeline.wording import printable

_M_ARENA_MAX = -8


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Windows would write to a file or a pipe in a code page that lacks most names' letters.
                stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
        try:
            return super().invoke(context)
        except AuditError as error:
            raise click.ClickException(printable(str(error))) from None
        except KeyboardInterrupt:
            raise click.ClickException("Interrupted. Run the same command to go on.") from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{error.strerror or error}.")) from None
        except Exception as error:
            if cause := failed_to_write(error):
                message = f"A file could not be written ({cause}). Make room, and run this again."
                raise click.ClickException(message) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--study", "study_folder", metavar="DIR", help=STUDY_HELP)
@click.version_option(__version__, prog_name="adaudit")
def main(study_folder: str | None) -> None:
    """Who was shown which housing, employment and credit ads, traced to the raw bytes.

    Exits with 0 on success, 1 on bad data or a failed check, and 2 on bad usage.
    """
    # Dagster and Great Expectations load a million long-lived objects, which the collector would walk again and again.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    # Without these, polars and Arrow hold on to a step's memory for as long as their threads are idle.
    if sys.platform == "linux":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0")
    # glibc would give each thread a heap of its own, and reuse none of it for another's work.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


@main.command()
@click.argument("source")
@click.option("--reason", help="Why, for the ledger.")
@click.option("--undo", is_flag=True, help="Bring a withdrawn source back.")
@study_option
def withdraw(source: str, reason: str | None, undo: bool, study: Study) -> None:
    """Leave a source out of the analysis; the record keeps it.

    SOURCE is the file, its name, or the start of its SHA-256.
    """
    from audit_pipeline.cli import workflow

    workflow.withdraw(study, source, reason, undo)


@main.command()
@click.argument("file")
@click.option("--mode", type=click.Choice(MODES, case_sensitive=False), help="[default: the study's, or default]")
@click.option("--encoder", metavar="NAME", help="For the encoder mode: a model on the hub, or a folder.")
@click.option("--study", "folder", metavar="DIR", help="Use this study's mode, word lists and retraining.")
@click.pass_context
def classify(context: click.Context, file: str, mode: str | None, encoder: str | None, folder: str | None) -> None:
    """Label ads without a study: JSON lines in, JSON lines out.

    Each line of FILE (or of standard input, for -) has `id` and `text`, and may have `title` and `page_name`.
    """
    from audit_pipeline.cli.classify import print_labels

    named = named_folder(context, folder) or os.environ.get("ADAUDIT_STUDY")
    print_labels(file, mode, encoder, Study.at(named) if named else None)


@main.command()
@study_option
def retrain(study: Study) -> None:
    """Adapt the model to the study, and build.

    It learns from corrections, declared categories and the study's surest labels.
    """
    from audit_pipeline.cli import workflow

    workflow.retrain(study)


@main.command()
@click.argument("query")
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True)
@study_option
def sql(query: str, form: str, study: Study) -> None:
    """Run a read-only query on the study's database."""
    from audit_pipeline.cli.sql import print_query

    print_query(study, query, form)


@main.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@study_option
def ui(port: int, study: Study) -> None:
    """Serve the Dagster UI and daemon for the study, on loopback."""
    from audit_pipeline.cli.ui import serve

    serve(study, port)


for _command in (
    run,
    review,
    label,
    demo,
    checks,
    *collect.COMMANDS,
    *monitor.COMMANDS,
    *paired.COMMANDS,
    *evidence.COMMANDS,
    *publish.COMMANDS,
):
    main.add_command(_command)
