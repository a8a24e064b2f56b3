"""Great Expectations' own pages on each suite, and on its validation against the published tables."""

import shutil
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from textwrap import dedent, indent
from urllib.parse import quote

import polars as pl

from audit_pipeline.gate.build import Build
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Rule
from audit_pipeline.gate.step import Step
from audit_pipeline.gate.validate import by_evidence, expectation, quiet_context, to_pandas, with_expressions
from audit_pipeline.storage.sql import read_source

Suite = tuple[str, list[Rule], Iterable[pl.DataFrame]]
"""A name, rules on the same rows, and those rows for each part of the table."""

_CONTENTS = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Checks</title>
<body style="font: 16px/1.6 sans-serif; margin: 2em"><h1>Checks</h1>
<table><tr align="left"><th>Expectation suite<th>Validation result, for each part of the table
{}</table>
"""


def study_suites(build: Build) -> Iterator[Suite]:
    """A table that is out of date has suites, but no rows to validate."""
    for done, step in enumerate(build.steps.values(), 1):
        for rules in by_evidence(step.rules):
            name = f"{step.name}.{rules[0].name}" if rules[0].evidence else step.name
            yield name, rules, () if build.stale_reason(step.name) else _parts(build, step, rules[0])
        build.progress("Validating", done, len(build.steps))


def _parts(build: Build, step: Step, rule: Rule) -> Iterator[pl.DataFrame]:
    inputs = Inputs(build.study, build.ledger, build.scratch, build.files, (*step.inputs, step.name))
    if rule.across_parts:
        yield rule.rows(step.table.schema.to_frame(), inputs)
        return
    in_parts = [name for name in step.inputs if step.in_parts and build.manifest.published[name].basis]
    for number, path in enumerate(build.files(step.name)):
        part = inputs.with_tables(**{name: [build.files(name)[number]] for name in in_parts})
        yield rule.rows(read_source([path]), part)


def write_data_docs(suites: Iterable[Suite], folder: Path) -> list[str]:
    """Replaces the folder. Gives the names of the suites that failed."""
    import great_expectations as gx

    context = quiet_context()
    source = context.data_sources.add_pandas("study")
    successes: dict[str, list[bool]] = {}
    for name, rules, parts in suites:
        expects = [expect for rule in rules for expect in rule.expectations]
        suite = context.suites.add(gx.ExpectationSuite(name, list(map(expectation, expects)), notes=_notes(rules)))
        batch = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe("rows")
        validation = context.validation_definitions.add(gx.ValidationDefinition(name=name, data=batch, suite=suite))
        successes[name] = [
            validation.run(
                batch_parameters={"dataframe": to_pandas(with_expressions(rows, expects), expects)},
                run_id=gx.RunIdentifier(run_name=f"part-{number}"),
                result_format="BOOLEAN_ONLY",  # The pages would show any value from the data as HTML, unescaped.
            ).success
            for number, rows in enumerate(parts, 1)
        ]
    shutil.rmtree(folder, ignore_errors=True)
    site = {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(folder.absolute())},
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
    context.add_data_docs_site("study", site)
    context.build_data_docs(["study"])
    # The library's own index is drawn by scripts from the internet, and is blank without them.
    rows = "".join(_contents_row(folder, name, parts) for name, parts in successes.items())
    (folder / "index.html").write_text(_CONTENTS.format(rows), encoding="utf-8")
    return [name for name, parts in successes.items() if not all(parts)]


def _notes(rules: list[Rule]) -> str:
    notes = [f"**{rule.name}**: {escape(rule.description)}" for rule in rules]
    if isinstance(query := rules[0].evidence, str):
        notes += ["These rows are checked, where `this` is the table:", indent(dedent(query).strip(), "    ")]
    return "\n\n".join(notes)


def _contents_row(folder: Path, name: str, successes: list[bool]) -> str:
    path, links = name.replace(".", "/"), []
    for number, success in enumerate(successes, 1):
        (page,) = (folder / "validations" / path / f"part-{number}").glob("*/*.html")
        links.append(f'<a href="{quote(page.relative_to(folder).as_posix())}">{"passed" if success else "FAILED"}</a>')
    suite = f'<a href="expectations/{quote(path)}.html">{escape(name)}</a>'
    return f"<tr><td>{suite}<td>{', '.join(links) or 'not validated: the table is out of date'}\n"
