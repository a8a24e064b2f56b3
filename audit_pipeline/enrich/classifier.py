"""A trained classifier of any mode."""

from threading import Semaphore

import polars as pl

from audit_pipeline.enrich.language import ENCODER_LANGUAGES, identify_languages, own_words
from audit_pipeline.enrich.models.calibration import CHANCES, PRIORS
from audit_pipeline.enrich.models.encoder import Encoder
from audit_pipeline.enrich.models.linear import Linear
from audit_pipeline.enrich.models.naive_bayes import NaiveBayes
from audit_pipeline.enrich.models.rules import Strict, TermClassifier
from audit_pipeline.enrich.models.sentence_encoder import SentenceEncoder
from audit_pipeline.enrich.models.subclasses import Subclasses
from audit_pipeline.enrich.models.weights import Weights, part, unpacked
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.tables.common import UNCLEAR
from audit_pipeline.tables.enrich import AD_LABELS

INPUT = pl.Schema(dict.fromkeys(("page_name", "title", "text"), pl.String()))
"""`title` is the link title and description."""

_OUTPUT = (
    *("label", "subclasses", "confidence", "reason", "is_doubtful", "suggested_label", "audited_probability"),
    *("rule_labels", "language", "is_language_supported", "encoded_on"),
)
OUTPUT = pl.Schema({name: AD_LABELS.schema[name] for name in _OUTPUT} | {"chances": CHANCES})
_Model = Linear | Encoder | NaiveBayes | TermClassifier | Strict
"""A NULL `reason` from its `predict` means that it had nothing to go on."""


class Classifier:
    def __init__(
        self, weights: Weights, settings: ClassifierSettings | None = None, progress: Progress = no_progress
    ) -> None:
        """`settings` say where the encoder is, and where it may run."""
        settings = settings or ClassifierSettings()
        self.languages = unpacked(weights["languages"]).to_list()
        self.mode, self.model_id = unpacked(weights["identity"])
        # A study that turns to the CPU must not reuse a GPU's answers.
        self.cache_name = self.model_id + "-cpu" * (self.mode == "encoder" and settings.device == "cpu")
        self.subclasses = Subclasses(part("subclasses", weights))
        self._model = _model(self.mode, weights, settings, progress)
        # The encoder has threads of its own, and is so much slower that its progress is shown and saved more often.
        self.batch_size, self.threads = (500, 1) if self.mode == "encoder" else (2500, 2)
        self._turns = Semaphore(self.threads)

    def classify(self, ads: pl.DataFrame) -> pl.DataFrame:
        """A row of OUTPUT for each row of INPUT."""
        if ads.is_empty():
            return OUTPUT.to_frame()
        with self._turns:  # Parts that are labelled at once share this model, and the memory that a batch takes.
            return self._classify(ads)

    def _classify(self, ads: pl.DataFrame) -> pl.DataFrame:
        words = own_words(ads)
        languages = identify_languages(words, self.languages)
        verdicts = self._model.predict(ads.with_columns(is_foreign=languages["is_foreign"]))
        is_supported = ~pl.col("is_foreign")
        if self.mode == "encoder":
            is_supported |= pl.col("language").is_in(ENCODER_LANGUAGES).fill_null(False)
        has_words = words.str.contains(r"\p{L}")
        has_grounds = has_words & pl.col("reason").is_not_null()
        doubt = "Doubtful: may be " + pl.col("suggested_label") + ". "
        verdicts = verdicts.hstack(languages).with_columns(
            label=pl.when(has_grounds & is_supported).then("label").otherwise(pl.lit(UNCLEAR)),
            chances=pl.when(has_grounds & is_supported).then("chances").otherwise(pl.lit(PRIORS, CHANCES)),
            suggested_label=pl.when(has_grounds).then("suggested_label"),
            audited_probability=pl.when(has_grounds).then("audited_probability"),
            is_doubtful=has_words & (pl.col("is_doubtful") | ~has_grounds | ~is_supported),
            is_language_supported=pl.when(has_words).then(is_supported),
            reason=pl.when(~has_words)
            .then(pl.lit("The ad has no words."))
            .when(~is_supported)
            .then("Unsupported language" + (" (" + pl.col("language") + ")").fill_null("") + ".")
            .when(~has_grounds)
            .then(pl.lit("This mode reads only the body, and knows no term in it."))
            .otherwise(pl.when("is_doubtful").then(doubt).otherwise(pl.lit("")) + pl.col("reason")),
        )
        absent = (name for name in ("rule_labels", "encoded_on") if name not in verdicts.columns)
        return verdicts.with_columns(
            *(pl.lit(None, OUTPUT[name]).alias(name) for name in absent),
            confidence=pl.when(pl.col("label") != UNCLEAR).then("confidence"),
            subclasses=self.subclasses.predict(ads, verdicts["label"]),
        ).select(OUTPUT.names())


def _model(mode: str, weights: Weights, settings: ClassifierSettings, progress: Progress) -> _Model:
    match mode:
        case "naive_bayes":
            return NaiveBayes(part("naive_bayes", weights))
        case "rules":
            return TermClassifier(part("rules", weights))
        case "strict":
            return Strict(weights)
        case "encoder":
            encoder = SentenceEncoder(settings.encoder, may_use_gpu=settings.device != "cpu")
            return Encoder(Linear(part("linear", weights)), encoder, part("encoder", weights), progress)
    return Linear(part("linear", weights))
