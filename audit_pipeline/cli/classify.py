"""What `classify` does."""

import sys
from pathlib import Path

import msgspec

from audit_pipeline.cli.terminal import progress_display, say
from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.loose_ads import described, read_loose_ads
from audit_pipeline.enrich.study_model import study_training
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import read_corpus
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import printable_json


def print_labels(file: str, mode: str | None, encoder: str | None, study: Study | None) -> None:
    ids, ads = read_loose_ads(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes(), file)
    if study and not study.config.exists():
        say(f"Warning: there is no study in {study.root}, so the shipped model is used.")
    with progress_display() as progress:
        training = Training(progress=progress)
        if study and study.config.exists():
            training = study_training(study.open(), read_ledger(study), read_corpus(), progress)
        chosen = training.settings
        training.settings = chosen.model_copy(
            update={"mode": mode or chosen.mode, "encoder": encoder or chosen.encoder}
        )
        classifier = Classifier(training.run(), training.settings)
        lines = msgspec.json.Encoder().encode_lines(described(ids, ads, classifier, progress))
    sys.stdout.buffer.write(printable_json(lines.decode()).encode())
