"""Checks a section of study.toml against a pydantic model, and says in plain words what is wrong with it."""

from collections.abc import Collection
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import listed, quoted


class Section(BaseModel):
    """A table of settings, with keys in any letter case. A validator gives its cause as a ValueError or AuditError."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> dict[str, Any]:
        if not isinstance(written, dict):
            raise ValueError(f"must be a table of settings, and is {quoted(written)}.")
        values = {key.lower(): value for key, value in written.items()}
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key in sorted(values.keys() - fields.keys()):
            raise ValueError(f"has no setting {quoted(key)}. It has {', '.join(fields)}.")
        if missing := [key for key, field in fields.items() if field.is_required() and key not in values]:
            raise ValueError(f"needs {listed(missing)}.")
        return values

    @field_validator("*", mode="wrap")
    @classmethod
    def _with_its_key(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """pydantic notes the key only for a ValueError."""
        try:
            return validate(value)
        except AuditError as error:
            raise ValueError(str(error)) from None


S = TypeVar("S", bound=Section)
T = TypeVar("T")


def validated(model: type[S], written: object, place: str) -> S:
    """`place` begins the error's message."""
    try:
        return model.model_validate(written)
    except AuditError as error:
        raise AuditError(f"{place} {error}") from None
    except ValidationError as errors:
        fault = errors.errors()[0]
        keys = "".join(f"{key}: " for key in fault["loc"] if isinstance(key, str) and key != "[key]")
        cause = fault.get("ctx", {}).get("error") or f"{quoted(fault['input'])} will not do. {fault['msg']}."
        raise AuditError(f"{place} {keys}{cause}") from None


def read_section(study: Study, name: str, model: type[S]) -> S:
    """The defaults, where there is no such section or no study yet."""
    return validated(model, study.section(name) if study.config.exists() else {}, f"{study.config}: [{name}]")


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{quoted(value)} is not text in quotes.")
    return value.strip()


def one_of(allowed: Collection[str]) -> BeforeValidator:
    """One of these words, in any letter case."""

    def check(value: object) -> str:
        if (word := text(value).lower()) not in allowed:
            raise ValueError(f"{quoted(value)} is not one of {', '.join(allowed)}.")
        return word

    return BeforeValidator(check)


def number(least: float, most: float, *, whole: bool = False) -> BeforeValidator:
    def check(value: Any) -> Any:
        if type(value) not in (int, float) or not least <= value <= most or (whole and value % 1):
            raise ValueError(f"{quoted(value)} is not a {'whole ' * whole}number from {least} to {most:,}.")
        return value

    return BeforeValidator(check)


Text = Annotated[str, BeforeValidator(text)]

Each = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    AfterValidator(lambda items: tuple(dict.fromkeys(items))),
]
"""A list without its repeats. A single value stands for a list of one."""
