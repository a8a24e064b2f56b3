"""Fine-tunes the default encoder on the corpus, and saves the weights that ship with adaudit."""

from dataclasses import astuple

import polars as pl

from audit_pipeline.cli.terminal import progress_display
from audit_pipeline.enrich.models.encoder import SETTINGS, TunedEncoder, text_key, train_encoder
from audit_pipeline.enrich.models.features import whole_text
from audit_pipeline.enrich.models.fine_tuning import Recipe
from audit_pipeline.enrich.models.sentence_encoder import DEFAULT_ENCODER, SentenceEncoder
from audit_pipeline.enrich.models.weights import packed, save_weights
from audit_pipeline.enrich.training import SHIPPED
from audit_pipeline.enrich.training_ads import read_corpus, training_examples
from audit_pipeline.storage.files import sha256_json

encoder, ads, recipe = SentenceEncoder(DEFAULT_ENCODER), training_examples(read_corpus()), Recipe()
with progress_display() as progress:
    weights = train_encoder(encoder, ads, recipe, progress)
    # Every study scores the corpus's held-out ads, which would take it minutes, so their scores ship too.
    texts = whole_text(read_corpus().filter(pl.col("split") != "train")).to_list()
    scores = TunedEncoder(SentenceEncoder(DEFAULT_ENCODER, may_use_gpu=False), weights, progress).scores(texts)
weights |= {"keys": packed(map(text_key, texts)), "scores": scores}
part_id = sha256_json(["encoder", ads.rows(), encoder.fingerprint, SETTINGS, astuple(recipe)])[:16]
save_weights(weights | {"id": packed([part_id])}, SHIPPED / "encoder.npz")
