"""Names the rows and figures in which a stored table differs from a rebuilt one."""

from collections.abc import Iterator, Sequence

import polars as pl

from audit_pipeline.wording import counted, quoted

RELATIVE_PRECISION = 1e-6
ABSOLUTE_PRECISION = 1e-9
_ROWS_NAMED = 5


def differences(name: str, key: Sequence[str], stored: pl.DataFrame, rebuilt: pl.DataFrame) -> list[str]:
    """Row order does not count. Both frames have the same columns, of the same types."""
    if stored.equals(rebuilt):
        return []
    if not key:  # Such rows can only be matched by their place.
        key, stored, rebuilt = ["index"], stored.with_row_index(), rebuilt.with_row_index()
    found = []
    for rows, what in (
        (stored.filter(stored.select(key).is_duplicated()).unique(key, maintain_order=True), "more than once"),
        (stored.join(rebuilt, on=key, how="anti", nulls_equal=True), "that the sources do not give"),
        (rebuilt.join(stored, on=key, how="anti", nulls_equal=True), "too few"),
    ):
        if rows.height:
            examples = [_row(row, key) for row in rows.sort(key).head(_ROWS_NAMED).to_dicts()]
            found.append(f"{name} has {counted(rows.height, 'row')} {what}: {_listed(examples, rows.height)}.")
    return [*found, *_changed_figures(name, key, stored, rebuilt)]


def _changed_figures(name: str, key: Sequence[str], stored: pl.DataFrame, rebuilt: pl.DataFrame) -> Iterator[str]:
    both = stored.join(rebuilt, on=key, nulls_equal=True, suffix=" rebuilt")
    for column in (column for column in rebuilt.columns if column not in key):
        was, now = pl.col(column), pl.col(f"{column} rebuilt")
        is_same = was.eq_missing(now)
        if rebuilt.schema[column].is_float():
            is_same |= was.is_close(now, rel_tol=RELATIVE_PRECISION, abs_tol=ABSOLUTE_PRECISION).fill_null(False)
        if (rows := both.select(*key, was, now).filter(~is_same)).height:
            examples = [
                f"{_row(row, key)} has {_value(row[column])}, and the sources give {_value(row[f'{column} rebuilt'])}"
                for row in rows.sort(key).head(_ROWS_NAMED).to_dicts()
            ]
            yield f"{name}.{column} differs in {counted(rows.height, 'row')}: {_listed(examples, rows.height)}."


def _row(row: dict[str, object], key: Sequence[str]) -> str:
    return ", ".join(f"{name}={_value(row[name])}" for name in key)


def _value(value: object) -> str:
    return "NULL" if value is None else quoted(value) if isinstance(value, str | list) else str(value)


def _listed(examples: list[str], count: int) -> str:
    return "; ".join([*examples, *["and more"] * (count > len(examples))])
