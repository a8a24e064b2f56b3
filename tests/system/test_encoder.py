"""The encoder mode, with the real pretrained model."""

import json
import os
from importlib.util import find_spec

import pytest

from audit_pipeline.enrich.classifier import INPUT, Classifier
from audit_pipeline.enrich.models.sentence_encoder import DEFAULT_ENCODER, SentenceEncoder
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import read_corpus, training_examples
from tests.records import FLAT, JOB, PIZZA, as_lines
from tests.support import adaudit, saved

pytestmark = pytest.mark.skipif(
    not find_spec("torch") and not os.environ.get("ADAUDIT_SKIP_NOTHING"), reason="the encoder extra is absent"
)

FINNISH_JOB = "Haemme kokenutta kuorma-autonkuljettajaa vakituiseen työsuhteeseen. Hyvä palkka, lähetä hakemus tänään."


def test_the_encoder_reads_other_languages_and_only_what_the_screen_passes(new_study, tmp_path, monkeypatch):
    encode, seen = SentenceEncoder.encode, []
    monkeypatch.setattr(
        SentenceEncoder, "encode", lambda self, texts, *rest: seen.extend(texts) or encode(self, texts, *rest)
    )
    file = saved(
        tmp_path / "ads.jsonl", as_lines([{"id": n, "text": text} for n, text in enumerate((FLAT, FINNISH_JOB, PIZZA))])
    )
    result = adaudit(new_study, "classify", file, "--mode", "encoder")
    flat, job, pizza = map(json.loads, result.stdout.splitlines())
    assert "Training" not in result.stderr, "run `make models`"
    assert [flat["label"], job["suggested_label"], pizza["label"]] == ["housing", "employment", "other"]
    assert (job["language"], job["is_language_supported"]) == ("fi", True)
    assert "Nearest training ads: " in flat["reason"]
    assert seen == [FLAT, FINNISH_JOB]


def test_a_model_in_a_folder_is_trained_on_other_examples(tmp_path):
    from huggingface_hub import snapshot_download

    SentenceEncoder(DEFAULT_ENCODER).encode([JOB])
    folder = snapshot_download(DEFAULT_ENCODER, allow_patterns=["config.json"], local_files_only=True)
    assert SentenceEncoder(folder).fingerprint == SentenceEncoder(DEFAULT_ENCODER).fingerprint
    corrected = {"text_sha256": "0" * 64, "label": "employment", "subclasses": [], "text": JOB}
    corrected |= dict.fromkeys(("page_name", "link_title", "link_description"))
    examples = training_examples(read_corpus().head(600), [corrected])
    classifier = Classifier(Training(ClassifierSettings("encoder", folder), examples).run(), folder)
    (row,) = classifier.classify(examples.tail(1).select(INPUT.names())).to_dicts()
    assert row["label"] == "employment"
    assert "Nearest training ads: correction-00000000 (employment)" in row["reason"]


def test_a_folder_without_safe_weights_is_refused(new_study, tmp_path):
    saved(tmp_path / "model" / "pytorch_model.bin", b"a pickle")
    file = saved(tmp_path / "ads.jsonl", as_lines([{"id": 1, "text": JOB}]))
    result = adaudit(new_study, "classify", file, "--mode", "encoder", "--encoder", tmp_path / "model", exit_code=1)
    assert "no safetensors weights" in result.stderr
