"""Trains the models that ship with adaudit on its own corpus. Run it after changing the corpus, lists or settings."""

import sys

from audit_pipeline.enrich.models.weights import save_weights
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.enrich.training import SHIPPED, Training

# Between them, these two modes have every part.
for mode in sys.argv[1:] or ("strict", "encoder"):
    training = Training(ClassifierSettings(mode), may_use_shipped=False)
    training.run()
    for name, weights in training.parts.items():
        save_weights(weights, SHIPPED / f"{name}.npz")
