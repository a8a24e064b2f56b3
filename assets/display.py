"""How tables and verdicts show in the Dagster UI."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg
import polars as pl

from audit_pipeline.assets.resources import Caller, reported_to
from audit_pipeline.errors import AuditError
from audit_pipeline.evidence.lineage import Origin
from audit_pipeline.gate.rules import Rule
from audit_pipeline.gate.step import Markdown, Shown
from audit_pipeline.gate.validate import Verdict
from audit_pipeline.tables.schema import Table

REPORT_URL_VARIABLE = "ADAUDIT_REPORT_URL"

_PREVIEW_ROWS = 10
_PREVIEW_CHARACTERS = 120


def column_schema(table: Table) -> dict[str, Any]:
    columns = [
        dg.TableColumn(c.name, c.sql_type, c.description, dg.TableColumnConstraints(nullable=not c.required))
        for c in table.columns
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def lineage_metadata(lineage: dict[str, list[Origin]]) -> dict[str, Any]:
    """In Dagster's own form, which only Dagster+ draws, and as a table that its open-source UI shows."""
    if not lineage:
        return {}
    deps = {
        name: [dg.TableColumnDep(dg.AssetKey(table), column) for table, column in origins]
        for name, origins in lineage.items()
    }
    rows = (
        f"| `{name}` | {', '.join(f'[{table}](/assets/{table}).`{column}`' for table, column in origins)} |"
        for name, origins in lineage.items()
    )
    return {
        "dagster/column_lineage": dg.TableColumnLineage(deps),
        "columns_come_from": dg.MetadataValue.md("\n".join(["| Column | From |", "|---|---|", *rows])),
    }


def check_specs(table: Table, rules: Iterable[Rule], **options: Any) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(rule.name, asset=table.name, description=rule.description, blocking=True, **options)
        for rule in rules
    ]


def check_results(verdicts: Sequence[Verdict]) -> list[dg.AssetCheckResult]:
    results = []
    for verdict in verdicts:
        metadata: dict[str, Any] = {
            "rows_checked": verdict.rows_checked,
            "expectations": len(verdict.rule.expectations),
        }
        if verdict.faults:
            metadata["failing_rows"] = dg.MetadataValue.text("\n".join(map(str, verdict.faults)))
        results.append(dg.AssetCheckResult(check_name=verdict.rule.name, passed=verdict.passed, metadata=metadata))
    return results


def fault_metadata(faults: Sequence[object]) -> dict[str, Any]:
    return {"failing_rows": dg.MetadataValue.text("\n".join(map(str, faults)))} if faults else {}


def evaluation(asset: dg.AssetKey, result: dg.AssetCheckResult) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(asset, str(result.check_name), result.passed, result.metadata)


def preview(frame: pl.DataFrame, rows: int = _PREVIEW_ROWS) -> dg.TableMetadataValue:
    """A table, and not Markdown, so that ad text stays text."""
    records = [
        dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in frame.head(rows).to_dicts()
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in frame.columns]))


def shown(value: Shown) -> Any:
    return dg.MetadataValue.md(value.text) if isinstance(value, Markdown) else value


@contextmanager
def plain_failure(caller: Caller) -> Iterator[None]:
    """Hands an error to the caller as it is, and shows one meant for users without its chain of causes."""
    try:
        with reported_to(caller):
            yield
    except AuditError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def _cell(value: object) -> str | int | float | bool | None:
    if value is None or isinstance(value, int | float):
        return value
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return text if len(text) <= _PREVIEW_CHARACTERS else f"{text[:_PREVIEW_CHARACTERS]}…"
