"""The encoder mode, with the real pretrained model."""

import json
import os
import shutil
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest

from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.models.encoder import Encoder, TunedEncoder, train_encoder
from audit_pipeline.enrich.models.features import whole_text
from audit_pipeline.enrich.models.fine_tuning import Recipe
from audit_pipeline.enrich.models.sentence_encoder import DEFAULT_ENCODER, SentenceEncoder
from audit_pipeline.enrich.models.weights import load_weights
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.enrich.training import SHIPPED, Training
from audit_pipeline.enrich.training_ads import read_corpus, training_examples
from audit_pipeline.progress import no_progress
from tests.pipeline.evidence.support import add_settings
from tests.records import FLAT, JOB, PIZZA, as_lines
from tests.support import adaudit, query, saved

pytestmark = pytest.mark.skipif(
    not find_spec("torch") and not os.environ.get("ADAUDIT_SKIP_NOTHING"), reason="the encoder extra is absent"
)

TURKISH_JOB = "Deneyimli kamyon şoförü arıyoruz. Tam zamanlı iş, iyi maaş ve sigorta. Özgeçmişinizi bugün gönderin."


def test_the_encoder_reads_other_languages_and_only_what_the_screen_passes(new_study, tmp_path):
    lines = as_lines([{"id": n, "text": text} for n, text in enumerate((FLAT, TURKISH_JOB, PIZZA))])
    result = adaudit(new_study, "classify", saved(tmp_path / "ads.jsonl", lines), "--mode", "encoder")
    flat, job, pizza = map(json.loads, result.stdout.splitlines())
    assert "Training" not in result.stderr, "run `make models`"
    assert [flat["label"], job["label"], pizza["label"]] == ["housing", "employment", "other"]
    assert (job["language"], job["is_language_supported"]) == ("tr", True)
    assert "The encoder reads it as housing" in flat["reason"]
    assert [row["encoded_on"] is not None for row in (flat, job, pizza)] == [True, True, False]


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    """An untrained model with the default encoder's tokenizer."""
    import torch
    import transformers

    folder, tokenizer = tmp_path_factory.mktemp("tiny"), SentenceEncoder(DEFAULT_ENCODER)._loaded[0]
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_the_stored_updates_give_the_model_that_was_fine_tuned(tiny_encoder):
    import torch

    ads, tuned = training_examples(read_corpus()).head(200), SentenceEncoder(tiny_encoder, may_use_gpu=False)
    weights = train_encoder(tuned, ads, Recipe(layers=1, learning_rate=0.02), no_progress)
    assert {key.split(".")[3] for key in weights if key.startswith("updates.")} == {"1"}

    def scores(encoder):
        with torch.inference_mode():
            return encoder.vectors(encoder.tokens([JOB, FLAT])).numpy() @ weights["slopes"] + weights["offsets"]

    plain = SentenceEncoder(tiny_encoder, may_use_gpu=False)
    assert np.abs(scores(plain) - scores(tuned)).max() > 0.1
    assert TunedEncoder(plain, weights, no_progress).scores([JOB, FLAT]) == pytest.approx(scores(tuned), abs=0.02)


def test_the_shipped_scores_are_what_the_shipped_weights_give():
    shipped = load_weights(SHIPPED / "encoder.npz")
    texts = whole_text(read_corpus().filter(pl.col("split") != "train")).to_list()
    stored = TunedEncoder(None, shipped, no_progress).scores(texts)
    del shipped["keys"]
    fresh = TunedEncoder(SentenceEncoder(DEFAULT_ENCODER), shipped, no_progress).scores(texts[:5])
    assert fresh == pytest.approx(stored[:5], abs=0.02)


def test_a_copy_of_the_default_encoder_gets_the_shipped_weights():
    folder = SentenceEncoder(DEFAULT_ENCODER)._folder
    own, default = (
        Training(ClassifierSettings(mode="encoder", encoder=name)).run() for name in (str(folder), DEFAULT_ENCODER)
    )
    assert Classifier(own).model_id == Classifier(default).model_id


def test_verify_recomputes_a_cpus_scores_and_takes_a_gpus_as_stored(study, tiny_encoder, monkeypatch):
    small = read_corpus().filter(language="en").filter(pl.int_range(pl.len()).over("label", "subclasses") < 15)
    monkeypatch.setattr("audit_pipeline.enrich.training_ads.read_corpus", lambda: small)
    settings = f"mode = 'encoder'\nencoder = '{tiny_encoder}'"
    study.config.write_text(study.config.read_text().replace('mode = "default"', f"{settings}\ndevice = 'cpu'"))
    add_settings(study, "[analysis]\nrobustness_modes = []")
    shutil.rmtree(study.derived)
    adaudit(study, "run")
    assert query(study, "select label, encoded_on from ad_labels where ad_id = '1'")[0][1] == "cpu"
    assert "VERIFIED: " in adaudit(study, "verify", "--encoder", tiny_encoder).stdout

    # No GPU is at hand, so the CPU's answers are given a GPU's name.
    predict = Encoder.predict
    shutil.rmtree(study.derived)
    with monkeypatch.context() as patched:
        as_gpu = pl.col("encoded_on").replace("cpu", "cuda")
        patched.setattr(Encoder, "predict", lambda self, ads: predict(self, ads).with_columns(as_gpu))
        adaudit(study, "run")
    said = adaudit(study, "verify", "--encoder", tiny_encoder).stdout
    assert "ad_labels: the encoder ran on a GPU" in said and "VERIFIED IN PART" in said


def test_a_folder_without_safe_weights_is_refused(new_study, tmp_path):
    saved(tmp_path / "model" / "pytorch_model.bin", b"a pickle")
    file = saved(tmp_path / "ads.jsonl", as_lines([{"id": 1, "text": JOB}]))
    result = adaudit(new_study, "classify", file, "--mode", "encoder", "--encoder", tmp_path / "model", exit_code=1)
    assert "no safetensors weights" in result.stderr
