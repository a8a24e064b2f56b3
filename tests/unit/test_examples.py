"""No example gets into the manual without a test that runs it. Most are in tests/pipeline/manual."""

import ast
import re

from audit_pipeline.cli.main import main
from tests.manual import PAGES, ROOT, example, examples

_CLUSTER = "needs several machines; tests/system/test_cluster.py starts the same services on loopback"
_MAKE = "installs from a package index; .ci/run does so through the same Makefile, and then runs `make test`"
_WINDOWS = "needs Windows, which tests/unit/test_other_systems.py only imitates"
NOT_RUN = {
    "make demo": _MAKE,
    "make test": _MAKE,
    "py -m venv .venv": _WINDOWS,
    "Activate.ps1": _WINDOWS,
    "'.[cluster]'": _CLUSTER,
    "createdb": _CLUSTER,
    "dask scheduler": _CLUSTER,
    "export PGPASSWORD": _CLUSTER,
    "dask worker": _CLUSTER,
    "export ADAUDIT_DATABASE_URL": _CLUSTER,
    "adaudit run /shared": _CLUSTER,
    "llama-server": "needs the reader's own model; tests/system/test_llama.py starts the server with a tiny one",
    "against_baseline.py PAGES_DIR": "a benchmark, on the reader's own pages; no test covers it",
    "python benchmarks/against_baseline.py": "a benchmark that takes minutes; no test covers it",
}

_TAKES_AN_EXAMPLE = re.compile(r"example|example_arguments|reader\.\w+")


def taken_by_tests():
    for file in (ROOT / "tests").rglob("*.py"):
        source = file.read_text(encoding="utf-8")
        if file.parent.name == "manual" or ("tests.manual" in source and file.parent.name != "proofs"):
            for call in ast.walk(ast.parse(source)):
                match call:
                    case ast.Call(function, [ast.Constant(str(words)), *_]):
                        if _TAKES_AN_EXAMPLE.fullmatch(ast.unparse(function)):
                            yield example(words)


def test_each_example_is_run_by_a_test_or_has_a_reason():
    taken, excused = set(taken_by_tests()), set(map(example, NOT_RUN))
    assert {text: page for text, page in examples().items() if text not in taken | excused} == {}
    assert taken & excused == set()


def test_commands_in_sentences_and_tables_have_the_options_that_they_are_given():
    unknown = []
    for page in PAGES:
        for name, rest in re.findall(r"`adaudit\s+([a-z-]+)([^`]*)`", page.read_text(encoding="utf-8")):
            known = {option for parameter in main.commands.get(name, main).params for option in parameter.opts}
            if not {name, *re.findall(r"--[a-z-]+", rest)} <= {*main.commands, *known, "--help"}:
                unknown.append((page.name, name + rest))
    assert unknown == []
