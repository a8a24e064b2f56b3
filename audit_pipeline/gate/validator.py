"""Great Expectations itself, in this process or a second one. That one runs this file, which so imports no other."""

import atexit
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from threading import Lock
from types import ModuleType
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    success: bool
    result: dict[str, Any]


_aside: list[subprocess.Popen[bytes]] = []
_asking = Lock()


def load_ahead() -> None:
    """Has a second process load Great Expectations, which takes seconds, while this one loads Dagster."""
    if not _aside and "great_expectations" not in sys.modules and (os.cpu_count() or 1) > 1:
        with suppress(OSError):
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            _aside.append(subprocess.Popen([sys.executable, "-P", __file__], **pipes))
            atexit.register(_stop)


def validate(name: str, arguments: dict[str, Any], frame: Any, result_format: str) -> Outcome:
    """One expectation's outcome on a pandas frame."""
    question = (name, arguments, frame, result_format)
    with _asking:
        # Whatever goes wrong in the other process is tried again here, where an error can be seen.
        with suppress(Exception):
            if _aside:
                return Outcome(*_ask(_aside[0], question))
        return Outcome(*_answer(*question))


def _ask(process: subprocess.Popen[bytes], question: tuple[Any, ...]) -> Any:
    assert process.stdin and process.stdout
    try:
        pickle.dump(question, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except BaseException:
        # A late answer would be taken for that of the next question.
        _stop()
        raise


def _stop() -> None:
    with suppress(IndexError, OSError), _aside.pop() as process:
        process.kill()


def _serve() -> None:
    """Answers until the first process ends and its pipe closes."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    gc.disable()
    _context()
    gc.freeze()
    gc.enable()
    while True:
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
        answers.flush()


def _answer(name: str, arguments: dict[str, Any], frame: Any, result_format: str) -> tuple[bool, dict[str, Any]]:
    context = _context()
    from great_expectations import expectations
    from great_expectations.core.batch import Batch
    from great_expectations.execution_engine import PandasExecutionEngine
    from great_expectations.validator.validator import Validator

    # A data source would build the same validator, after hashing the frame and copying its own settings.
    validator = Validator(PandasExecutionEngine(), batches=[Batch(frame)], data_context=context)
    expectation = getattr(expectations, name)(**arguments)
    (outcome,) = validator.graph_validate([expectation.configuration], {"result_format": result_format})
    return bool(outcome.success), outcome.result


@cache
def _context() -> Any:
    # These two take a third of the import's time, and serve only expectations on distributions.
    with _imported_on_use("scipy.stats"), _imported_on_use("altair"):
        import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.enable_analytics(False)
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


class _OnUse(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


@contextmanager
def _imported_on_use(name: str) -> Iterator[None]:
    """Whatever imports this module meanwhile gets a stand-in, which loads it when it is first used."""
    stand_in = sys.modules.setdefault(name, _OnUse(name))
    try:
        yield
    finally:
        if isinstance(stand_in, _OnUse) and sys.modules.get(name) is stand_in:
            del sys.modules[name]


if __name__ == "__main__":
    _serve()
