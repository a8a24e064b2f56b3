"""Builds a study again in a scratch folder, from its record alone, taking nothing in its settings on trust."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from audit_pipeline.enrich.augmenters import discover
from audit_pipeline.enrich.models.sentence_encoder import DEFAULT_ENCODER
from audit_pipeline.enrich.settings import classifier_settings
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.gate.step import Step
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.storage.ledger import Entry, as_lines
from audit_pipeline.storage.named_files import named_files, setting_texts
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.enrich import AD_LABELS, AD_MODE_LABELS, CLASSIFIER, CLASSIFIER_CONFUSION

_NOT_AT_HAND = pl.lit("not at hand")
_NO_MODEL = "the encoder that made the labels is not at hand (see --encoder)"
_GPU = "the encoder ran on a GPU, whose last digits a CPU does not repeat, so its scores are taken as stored"
_NO_AUGMENTER = "the study's settings for this augmenter could name any model or file, so it was not run"


@dataclass
class Rebuilt:
    build: Build
    taken_as_stored: dict[str, str] = field(default_factory=dict)
    """Tables that were not recomputed, with the reason. They passed their checks, and later tables rest on them."""
    failures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Confined(Study):
    """A study whose settings name no model but the verifier's own, and configure no plug-in."""

    encoder: str

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        classifier = {key.lower(): value for key, value in settings.get("classifier", {}).items()}
        return settings | {"classifier": classifier | {"encoder": self.encoder, "device": "cpu"}, "augmenters": {}}


def rebuild(
    study: Study,
    ledger: list[Entry],
    steps: Mapping[str, Step],
    folder: Path,
    stored: Callable[[str], pl.DataFrame | None],
    encoder: Path | None = None,
    progress: Progress = no_progress,
) -> Rebuilt:
    """`stored` gives a table as the study has it. A recomputed table skips its checks: it is compared instead."""
    wanted = classifier_settings(study)
    if wanted.mode == "encoder" and encoder is None and wanted.encoder == DEFAULT_ENCODER:
        encoder = _cached_default_encoder()
    (no_model := folder / "no-model").mkdir()
    copy = _Confined((folder / "rebuilt").resolve(), str((encoder or no_model).resolve()))
    _copy_record(study, ledger, copy)
    withheld = dict.fromkeys(_configured_augmenters(study), _NO_AUGMENTER)
    unchecked = {name: replace(step, rules=()) for name, step in steps.items()}
    with locked_build(copy, unchecked, progress) as build:
        rebuilt = Rebuilt(build)
        if wanted.mode == "encoder" and not (encoder and _has_same_model(build, stored(CLASSIFIER.name))):
            users = (name for name, step in steps.items() if CLASSIFIER.name in (name, *step.inputs))
            withheld |= {name: _NO_MODEL for name in users if steps[name].table.stage == CLASSIFIER.stage}
        elif wanted.mode == "encoder" and _used_a_gpu(stored(AD_LABELS.name)):
            withheld |= dict.fromkeys((AD_LABELS.name, CLASSIFIER_CONFUSION.name), _GPU)
        elif wanted.mode != "encoder" and "encoder" in analysis_settings(study).robustness_modes:
            withheld[AD_MODE_LABELS.name] = "no model id shows which encoder made some of these labels"
        for done, (name, step) in enumerate(steps.items(), 1):
            if name in withheld:
                rebuilt.taken_as_stored[name] = withheld[name]
                if (frame := stored(name)) is None:
                    continue
                unchecked[name] = _as_stored(step, frame)
            if not any(map(build.stale_reason, step.inputs)):
                _attempt(rebuilt, name)
            progress("Rebuilding", done, len(steps))
    return rebuilt


def _attempt(rebuilt: Rebuilt, name: str) -> None:
    try:
        rebuilt.build.run(name, "verify")
    except OSError:
        raise
    except Exception as error:  # A stranger's record can be wrong in ways that no step foresees.
        cause = str(error) if isinstance(error, AuditError) else f"{type(error).__name__}: {error}"
        rebuilt.failures[name] = cause.replace(f"{rebuilt.build.study.root}{os.sep}", "")


def _as_stored(step: Step, frame: pl.DataFrame) -> Step:
    if step.table is CLASSIFIER:
        # Its checks, like anything else that followed its path, would open a model.
        frame, step = frame.with_columns(model_path=_NOT_AT_HAND, untaught_path=_NOT_AT_HAND), replace(step, rules=())
    if step.in_parts:
        return replace(step, compute=lambda part: frame.join(part.read("ad_parts"), on="ad_id", how="semi"))
    return replace(step, compute=lambda _: frame)


def _has_same_model(build: Build, stored: pl.DataFrame | None) -> bool:
    """A model's id covers its encoder's weights."""
    try:
        for name in (*build.steps[CLASSIFIER.name].inputs, CLASSIFIER.name):
            frame = build.run(name, "verify").head
    except AuditError:
        return False
    return stored is None or stored["model_id"].equals(frame["model_id"])


def _used_a_gpu(labels: pl.DataFrame | None) -> bool:
    return labels is not None and "encoded_on" in labels.columns and bool((labels["encoded_on"] != "cpu").any())


def _cached_default_encoder() -> Path | None:
    with suppress(ImportError):
        from huggingface_hub import try_to_load_from_cache

        if isinstance(weights := try_to_load_from_cache(DEFAULT_ENCODER, "model.safetensors"), str):
            return Path(weights).parent
    return None


def _configured_augmenters(study: Study) -> list[str]:
    configured = study.section("augmenters")
    return [name for plugin in discover() if configured.get(name := plugin.augmenter.table.name)]


def _copy_record(study: Study, ledger: list[Entry], copy: Study) -> None:
    for name, path in named_files(study).items():
        (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy.root / name)
    copy.ledger.write_bytes(as_lines(ledger))
    for original, link in ((study.raw, copy.raw), (study.attachments, copy.attachments)):
        if original.is_dir():
            try:
                link.symlink_to(original, target_is_directory=True)
            except OSError:
                shutil.copytree(original, link)
    # Each step refuses such a path as well. This stops one that forgets to.
    for name in setting_texts(study):
        with suppress(OSError, ValueError, RuntimeError):
            if (path := copy.root / Path(name).expanduser()).exists() and not path.is_dir():
                study.file(str(Path(name).expanduser()))
