"""Tables of the enrich stage."""

from audit_pipeline.tables import MODES
from audit_pipeline.tables.common import AD_ID, CLASSES, DECLARED_CATEGORIES, JOB_FAMILIES, LABEL, LABELS
from audit_pipeline.tables.schema import Column, Table, count

SPLITS = ("train", "development", "test")
WORDS = ("text", "link_title", "link_description")
"""The columns of `ads` that together are its text."""
PERIODS = ("hour", "shift", "day", "week", "month", "year")
GROUNDS = ("age", "gender", "disability", "origin", "family")
KINDS = ("explicit", "proxy")
CORRECTION_SOURCES = ("llm", "imported", "person")
LABEL_SOURCES = ("model", "declared", *CORRECTION_SOURCES)
"""Each outranks those before it."""

MODEL_ID = Column("model_id", "text", "A hash of the model's training data and settings.", required=True)
MODE = Column("mode", "text", "The kind of model.", required=True, values=MODES)
SPLIT = Column("split", "text", "The part of the corpus, fixed by a hash of each text.", required=True, values=SPLITS)
SUBCLASS_LIST = Column("subclasses", "texts", "Kinds of credit or housing, or the job family.", required=True)

TRAINING_ADS = Table(
    "training_ads",
    "enrich",
    "The synthetic corpus that the classifier learns from: model-written and model-labelled. One row per ad.",
    ("corpus_id",),
    (
        Column("corpus_id", "text", "The ad's language, and a hash of its text.", required=True),
        SPLIT,
        Column("language", "text", "The language that it was written in.", required=True),
        Column("label", "text", "The class that it was written as.", required=True, values=CLASSES),
        SUBCLASS_LIST,
        Column("resembles", "text", "For a near miss, the class that it could be taken for.", values=CLASSES),
        Column("page_name", "text", "A fictional advertiser."),
        Column("title", "text", "Its link title."),
        Column("text", "text", "Its body.", required=True),
    ),
)

CLASSIFIER = Table(
    "classifier",
    "enrich",
    "The study's trained model, in the mode that `study.toml` names. One row.",
    ("mode",),
    (
        MODE,
        MODEL_ID,
        Column("model_path", "text", "Its weights, as plain arrays, within the study.", required=True),
        count("training_ads", "Corpus ads that it learned from."),
        count("corrections", "Corrected texts that it learned from."),
        count("classes", "Classes that it learned."),
        count("study_ads", "The study's own texts that it learned from, by their declared category or surest label."),
        Column("untaught_path", "text", "The weights of the model as it was before any retraining.", required=True),
    ),
)

CLASSIFIER_CONFUSION = Table(
    "classifier_confusion",
    "enrich",
    "What the model calls the synthetic ads that it did not train on. One row per split, language and pair of labels.",
    ("split", "language", "label", "predicted_label"),
    (
        SPLIT,
        Column("language", "text", "The ads' language, or `all`.", required=True),
        Column("label", "text", "The class that it was written as.", required=True, values=CLASSES),
        Column("predicted_label", "text", "What the model called them.", required=True, values=LABELS),
        count("ads", "Ads."),
    ),
)

CLASSIFIER_SCORES = Table(
    "classifier_scores",
    "enrich",
    "Scores on those synthetic ads, which are easier than real ones. One row per split, language and class.",
    ("split", "language", "label"),
    (
        *CLASSIFIER_CONFUSION.columns[:3],
        count("ads", "Ads of the class."),
        count("predicted_ads", "Ads that the model gave the class."),
        count("correct_ads", "Ads that are both."),
        Column("precision", "share", "Correct over predicted; NULL if none was predicted."),
        Column("recall", "share", "Correct over the class's ads."),
        Column("f1", "share", "Their harmonic mean."),
    ),
)

CORRECTIONS = Table(
    "corrections",
    "enrich",
    "Every label from a person, a file or a language model. One row per correction, replaced ones included.",
    ("correction_number",),
    (
        Column("correction_number", "integer", "Its place in the order that they were made.", True, bounds=(1, None)),
        Column("text_sha256", "text", "The text that it applies to.", required=True),
        Column("ad_id", "text", "The ad that was read.", required=True),
        LABEL,
        SUBCLASS_LIST,
        Column("reviewer", "text", "Who made or imported it, or the language model's name.", required=True),
        Column("corrected_at", "time", "When.", required=True),
        Column("sample_id", "text", "The blind random sample that it was made in, if any."),
        Column("is_current", "flag", "Whether it is the one that holds for its text.", True),
        Column("label_source", "text", "What kind of reader gave it.", True, CORRECTION_SOURCES),
        Column("is_selected", "flag", "Whether an audience, targeting or lead may be why the ad was read.", True),
        Column("occupation", "text", "The job offered, in English, according to `adaudit label`."),
        Column("phrase", "text", "The ad's words that decided the class, according to `adaudit label`."),
        Column("gloss", "text", "What the ad says, in English, according to `adaudit label`. Nothing checks it."),
        Column("is_disputed", "flag", "Whether reviewers are tied on its text's class, which confirms nothing.", True),
        Column("is_informed", "flag", "Whether the reviewer may have known another reviewer's label.", True),
    ),
)

AD_LABELS = Table(
    "ad_labels",
    "enrich",
    "What each ad offers, and why. One row per ad. A correction overrides the model.",
    ("ad_id",),
    (
        AD_ID,
        LABEL.as_paper("predicted_label"),
        SUBCLASS_LIST.as_paper("ad_subClass"),
        Column(
            "confidence",
            "share",
            "The chance that the label is right: 1 if a person gave it; NULL if `unclear`, `imported`, `llm` or in "
            "dispute.",
        ),
        Column("reason", "text", "The terms, rule, examples or correction behind the label.", required=True),
        Column("is_doubtful", "flag", "Whether the label is unsure, and waits for review.", True),
        Column("suggested_label", "text", "The model's best guess, even where it is doubtful.", values=CLASSES),
        Column("audited_probability", "share", "The model's chance that it is a housing, employment or credit ad."),
        Column("rule_labels", "texts", "Every class whose rule matched, in the modes `rules` and `strict`."),
        Column("language", "text", "The text's language, where it can be told."),
        Column("is_language_supported", "flag", "Whether the model knows that language."),
        DECLARED_CATEGORIES,
        Column(
            "model_label",
            "text",
            "The label from the model and the declared category, before any correction.",
            required=True,
            values=LABELS,
        ),
        Column("reviewer", "text", "The person who checked the label, if any; NULL while reviewers dispute it."),
        Column("text_sha256", "text", "A hash of the body, link title and link description."),
        Column("body_hash", "integer", "A short hash of the body alone, by which distinct texts are counted."),
        MODE,
        MODEL_ID,
        Column("model_confidence", "share", "The model's confidence in that label; NULL for `unclear`."),
        Column(
            "label_source", "text", "Who gave the label; `declared` if the category changed it.", True, LABEL_SOURCES
        ),
        Column(
            "text_label", "text", "The label from the text alone, by the model before any retraining.", True, LABELS
        ),
        Column("text_confidence", "share", "That model's confidence in it; NULL for `unclear`."),
        Column(
            "unselected_label",
            "text",
            "The label without retraining, and without corrections that may be selected; `unclear` where doubtful.",
            True,
            LABELS,
        ),
        Column("unselected_subclasses", "texts", "The subclasses that go with it.", required=True),
        Column("encoded_on", "text", "Where the encoder read the text: `cpu`, or a kind of GPU. NULL if it did not."),
    ),
)

AD_JOBS = Table(
    "ad_jobs",
    "enrich",
    "The occupation, job family and stated pay. One row per employment ad.",
    ("ad_id",),
    (
        AD_ID,
        Column(
            "job_family", "text", "The US occupation major group; NULL if unsure.", values=(*JOB_FAMILIES.values(),)
        ),
        Column("soc_code", "text", "Its code in the Standard Occupational Classification."),
        Column("isco_code", "text", "`isco_sub_major`, or else the ISCO-08 group that is nearest to the job family."),
        Column("isco_group", "text", "That group's name."),
        Column("pay_lower", "number", "The least pay stated; NULL for 'up to'.", bounds=(0, None)),
        Column("pay_upper", "number", "The most pay stated; NULL for 'from'.", bounds=(0, None)),
        Column("pay_currency", "text", "Its ISO code; NULL where the sign, such as $ or kr, could be several."),
        Column("pay_currency_sign", "text", "The currency as written."),
        Column("pay_period", "text", "What it is paid for.", values=PERIODS),
        Column("pay_phrase", "text", "The ad's words for it."),
        Column("occupation", "text", "The one named occupation that it offers, such as `mechanic`; NULL if unsure."),
        Column("isco_sub_major", "text", "The two-digit ISCO-08 group of all the jobs that it offers; NULL if unsure."),
        Column("occupation_phrase", "text", "The job title that decided them: the ad's words, or a correction's."),
        Column("occupation_source", "text", "Where that title stands.", values=("text", "correction")),
    ),
)

AD_WORDING = Table(
    "ad_wording",
    "enrich",
    "Wording in housing, employment and credit ads that may put a group off. One row per phrase. It may be lawful.",
    ("ad_id", "phrase_number"),
    (
        AD_ID,
        Column("phrase_number", "integer", "Its place among the ad's phrases, from 1.", True, bounds=(1, None)),
        Column("ground", "text", "Whom it concerns.", True, GROUNDS),
        Column("kind", "text", "`explicit` for a stated limit, `proxy` for a hint.", True, KINDS),
        Column("phrase", "text", "The ad's own words.", required=True),
        Column("context", "text", "The words around them.", required=True),
        Column("rule", "text", "The pattern that matched.", required=True),
    ),
)

DURATION_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800, "months": 2629800}


def _calendar(end: str) -> tuple[Column, ...]:
    parts = (
        ("day_of_week", "Day of the week, 1 for Monday,", 7),
        ("week_of_year", "ISO week", 53),
        ("quarter", "Quarter", 4),
        ("half_year", "Half-year", 2),
    )
    return (
        Column(f"{end}_year", "integer", f"Calendar year of the {end}."),
        *(
            Column(
                f"{end}_{name}",
                "integer",
                f"{what} of the {end}.",
                bounds=(1, most),
                paper=f"{end} {name.replace('_', ' ')}",
            )
            for name, what, most in parts
        ),
    )


AD_TIME_FEATURES = Table(
    "ad_time_features",
    "enrich",
    "When each ad ran, in UTC. One row per ad. Most exports give dates only, so an ad that ran within one day lasts 0.",
    ("ad_id",),
    (
        AD_ID,
        *_calendar("start"),
        *_calendar("stop"),
        *(
            Column(
                f"duration_{unit}",
                "number",
                f"Stop minus start in {unit}{' of 30.4375 days' if unit == 'months' else ''}; NULL without both.",
                bounds=(0, None),
                paper=f"duration in {unit}",
            )
            for unit in DURATION_SECONDS
        ),
    ),
)

AD_MODE_LABELS = Table(
    "ad_mode_labels",
    "enrich",
    "Each ad's label under each classifier mode, `unclear` where it is doubtful. One row per ad. "
    "A person's correction holds in every mode.",
    ("ad_id",),
    (
        AD_ID,
        *(Column(f"{mode}_label", "text", f"In the mode `{mode}`; NULL if not run.", values=LABELS) for mode in MODES),
    ),
)
