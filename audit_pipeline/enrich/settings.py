"""The `[classifier]` section of study.toml."""

from typing import Annotated

from audit_pipeline.enrich.models.sentence_encoder import DEFAULT_ENCODER
from audit_pipeline.storage.settings import Section, Text, one_of, read_section
from audit_pipeline.storage.study import Study
from audit_pipeline.tables import MODES


class ClassifierSettings(Section):
    mode: Annotated[str, one_of(MODES)] = "default"
    encoder: Text = DEFAULT_ENCODER
    """A model on the hub, or a folder."""
    device: Annotated[str, one_of(("auto", "cpu"))] = "auto"
    """Where the encoder runs: on a GPU if there is one, or on the `cpu`."""


def classifier_settings(study: Study) -> ClassifierSettings:
    settings = read_section(study, "classifier", ClassifierSettings)
    folder = study.root / settings.encoder
    return settings.model_copy(update={"encoder": str(folder)}) if folder.is_dir() else settings
