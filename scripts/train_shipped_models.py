"""Trains the models that ship with adaudit on its own corpus. Run it after changing the corpus, lists or settings.

Only what is out of date is trained. The encoder has a script of its own, fine_tune_encoder.py.
"""

from audit_pipeline.cli.terminal import progress_display
from audit_pipeline.enrich.models.weights import save_weights
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.enrich.training import SHIPPED, Training

# Between them, these two modes have every other part.
for mode in ("strict", "default"):
    with progress_display() as progress:
        training = Training(ClassifierSettings(mode=mode), progress=progress)
        training.run()
    for name, weights in training.parts.items():
        save_weights(weights, SHIPPED / f"{name}.npz")
