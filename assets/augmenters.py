"""Turns each installed augmenter into a step of the build."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.augmenters import Context, Plugin, blamed_on, discover
from audit_pipeline.errors import AuditError
from audit_pipeline.expectations import common
from audit_pipeline.gate.build import Build
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Rule, Tables
from audit_pipeline.gate.step import Record, Step
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study
from audit_pipeline.storage.versions import module_version
from audit_pipeline.wording import quoted


def augmenter_steps(existing: Mapping[str, Step], reserved: Iterable[str] = ()) -> list[Step]:
    """A step for each augmenter, each after those that it reads.

    They may read `existing` and one another, and may not take those names or the `reserved` ones.
    """
    owners = dict.fromkeys((*existing, *reserved), "adaudit")
    waiting: dict[str, Plugin] = {}
    for plugin in discover():
        name = plugin.augmenter.table.name
        if name in owners:
            raise AuditError(f"The augmenter {plugin.name} adds the table {name}, which {owners[name]} has already.")
        owners[name], waiting[name] = f"the augmenter {plugin.name}", plugin

    installed = sorted(waiting)
    for plugin in waiting.values():
        if unknown := [name for name in plugin.augmenter.inputs if name not in existing and name not in installed]:
            raise AuditError(
                f"The augmenter {plugin.name} reads {quoted(unknown[0])}, which is not a table that it can read. "
                f"Those are: {', '.join((*existing, *installed))}."
            )

    steps = []
    while waiting:
        ready = [name for name, plugin in waiting.items() if waiting.keys().isdisjoint(plugin.augmenter.inputs)]
        if not ready:
            names = ", ".join(plugin.name for plugin in waiting.values())
            raise AuditError(f"These augmenters cannot run, because their inputs form a cycle: {names}.")
        steps += [_step(waiting.pop(name), installed) for name in ready]
    return steps


@dataclass(frozen=True)
class _Declared:
    """Reading an undeclared table would leave the asset current after that table had changed."""

    tables: Tables
    names: Collection[str]

    def read(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        if name not in self.names:
            raise AuditError(f"it reads {name}, which is not among its inputs.")
        return self.tables.read(name, columns)

    def sql(self, query: str | Path, /, **given: object) -> pl.DataFrame:
        return self.tables.sql(query, **given)


def _step(plugin: Plugin, installed: Collection[str]) -> Step:
    augmenter, table = plugin.augmenter, plugin.augmenter.table

    def outside_version(context: Context) -> str:
        with blamed_on(plugin.name, "failed"):
            files = augmenter.fingerprint(context) if augmenter.fingerprint else None
            return sha256_json([json.dumps(context.settings, sort_keys=True, default=str), files])

    def record_version(study: Study, _: list[Entry]) -> str:
        try:
            return outside_version(_context(study, table.name, installed))
        except AuditError:
            # This makes the asset stale, and building it then reports the fault. Other assets stay readable.
            return "unknown"

    def compute(build: Inputs) -> pl.DataFrame:
        context = _context(build.study, table.name, installed, build.progress)
        before = outside_version(context)
        with blamed_on(plugin.name, "failed"):
            frame: object = augmenter.compute(_Declared(build, augmenter.inputs), context)
            if not isinstance(frame, pl.DataFrame):
                raise AuditError(f"it returned {type(frame).__name__}, not a polars DataFrame.")
            # The version is recorded afterwards, and would vouch for files that were never read.
            if record_version(build.study, build.ledger) != before:
                raise AuditError("its files or settings changed while it ran. Run the build again.")
        return frame

    rules = (*common.declared_rules(table), *(_confined(rule, plugin) for rule in augmenter.rules))
    names = [rule.name for rule in rules]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise AuditError(f"The augmenter {plugin.name} has a rule named {repeated[0]}, and that name is taken.")
    shared = module_version(Build.__module__, __name__)
    checks = [[rule.name, *(expect.fault for expect in rule.expectations)] for rule in rules]
    version = sha256_json([augmenter.version, repr(table), checks, shared])[:12]
    record = Record(
        f"setting_{table.name}", f"`[augmenters.{table.name}]`, and the files that it reads.", record_version
    )
    return Step(table, compute, tuple(dict.fromkeys(augmenter.inputs)), rules, version, (record,))


def _confined(rule: Rule, plugin: Plugin) -> Rule:
    def evidence(frame: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        with blamed_on(plugin.name, f"failed in its rule {rule.name}"):
            return rule.rows(frame, _Declared(tables, plugin.augmenter.inputs))

    return replace(rule, evidence=evidence) if callable(rule.evidence) else rule


def _context(study: Study, name: str, installed: Collection[str], progress: Progress = no_progress) -> Context:
    sections = study.settings().get("augmenters", {})
    if not isinstance(sections, dict) or not all(isinstance(section, dict) for section in sections.values()):
        raise AuditError(f"{study.config}: an augmenter's settings go in a section such as [augmenters.{name}].")
    if unknown := [section for section in sections if section not in installed]:
        raise AuditError(
            f"{study.config} has settings for the augmenter {quoted(unknown[0])}, which is not installed. "
            f"Install it, or correct or remove the section. Installed: {', '.join(installed)}."
        )
    return Context(study.root, sections.get(name, {}), study.derived / "augmenters" / name, progress)
