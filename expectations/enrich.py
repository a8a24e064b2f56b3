"""Good labels and time features cover every ad, and claim nothing that the ad does not give."""

from audit_pipeline.enrich.occupations.catalogue import OCCUPATIONS, SUB_MAJOR_GROUPS
from audit_pipeline.expectations.common import has_parent, same_ads_as
from audit_pipeline.gate.rules import (
    Expect,
    Rule,
    between,
    equal,
    in_order,
    known_exactly_where,
    not_null,
    one_of,
    sum_to_one,
    unique,
)
from audit_pipeline.tables import MODES
from audit_pipeline.tables.common import AUDITED_CLASSES, CLASSES, SUBCLASSES, UNCLEAR
from audit_pipeline.tables.enrich import CORRECTION_SOURCES, WORDS

_EVERY_AD = same_ads_as("ads", "Every ad is here, and no other.")


def _quoted_exactly(phrase: str) -> Rule:
    evidence = f"""
        select ad_id, {phrase}, instr(concat_ws(chr(10), {", ".join(WORDS)}), {phrase}) as position_in_ad
        from this left join ads using (ad_id) where {phrase} is not null
    """
    description = "Each phrase stands in its ad, word for word."
    return Rule("quoted_exactly", description, (between("position_in_ad", 1, None),), evidence, ("ad_id", phrase))


TRAINING_ADS = (
    Rule(
        "no_leak",
        "No text occurs twice, so none is both trained and tested on.",
        (unique("letters"),),
        lambda frame, _: frame.with_columns(letters=frame["text"].str.to_lowercase().str.replace_all(r"\P{L}+", "")),
    ),
)

CLASSIFIER = (
    Rule(
        "trained",
        "There is a model, it has learned from ads, and it knows every class.",
        (
            Expect("ExpectTableRowCountToBeBetween", {"min_value": 1}, "there is no model"),
            between("training_ads", 1, None),
            one_of("classes", len(CLASSES)),
        ),
    ),
)

CLASSIFIER_CONFUSION = (
    Rule(
        "ads_add_up",
        "Every held-out ad is scored, and no other.",
        (equal("scored", "held_out"),),
        """
        from (select split, language, label, count(*) as held_out from training_ads where split <> 'train' group by all)
        full join (
            select split, language, label, sum(ads)::bigint as scored from this where language <> 'all' group by all
        ) using (split, language, label)
        """,
        ("split", "language", "label"),
    ),
)

CLASSIFIER_SCORES = (
    Rule(
        "counts_in_order",
        "No more ads are right than were due, or were predicted.",
        (in_order(("correct_ads", "ads"), ("correct_ads", "predicted_ads")),),
    ),
)

CORRECTIONS = (
    Rule(
        "one_current",
        "Each corrected text has one current correction.",
        (sum_to_one("is_current", per=("text_sha256",)),),
        key=("text_sha256",),
    ),
)

AD_LABELS = (
    _EVERY_AD,
    has_parent("classifier", "model_id"),
    Rule(
        "corrections_hold",
        "A corrected text has the correction's label, and any other the model's. Only a person is a reviewer, and a "
        "label in dispute is doubtful and has none.",
        (
            equal("label", "coalesce(corrected_label, model_label)"),
            equal("label_source", "correction_source").where("correction_source is not null"),
            one_of("label_source", "model", "declared").where("correction_source is null"),
            known_exactly_where("label_source = 'person' and not coalesce(is_disputed, false)", "reviewer"),
            one_of("is_doubtful", True).where("is_disputed"),
        ),
        """
        select this.ad_id, this.label, this.model_label, this.label_source, this.reviewer, this.is_doubtful,
            correction.label as corrected_label, correction.label_source as correction_source, is_disputed
        from this left join (from corrections where is_current) as correction using (text_sha256)
        """,
    ),
    Rule(
        "grounded",
        "An ad with no text is unclear; a model's or a checked label has a confidence; subclasses fit the class.",
        (
            one_of("label", UNCLEAR).where("text_status <> 'present'"),
            not_null("confidence").where(
                f"label <> '{UNCLEAR}' and (label_source in ('model', 'declared') or reviewer is not null)"
            ),
            one_of("subclass", *(f"{label}/{name}" for label, names in SUBCLASSES.items() for name in names)),
        ),
        """
        select ad_id, label, label_source, reviewer, confidence, text_status,
            label || '/' || unnest(if(len(subclasses) > 0, subclasses, [null])) as subclass
        from this left join ads using (ad_id)
        """,
    ),
)

AD_MODE_LABELS = (
    same_ads_as("ad_labels", "Every ad is here, and no other."),
    Rule(
        "matches_labels",
        "The study's own mode gives what `ad_labels` does, and a correction holds in every mode.",
        tuple(
            equal(f"{mode}_label", "sure_label").where(
                f"mode = '{mode}' or label_source in {CORRECTION_SOURCES} and {mode}_label is not null"
            )
            for mode in MODES
        ),
        f"""
        select this.*, mode, label_source, if(is_doubtful, '{UNCLEAR}', label) as sure_label
        from this join ad_labels using (ad_id)
        """,
    ),
)

AD_JOBS = (
    same_ads_as("ad_labels", "Every employment ad is here, and no other.", "label = 'employment'"),
    Rule("pay_in_order", "The most pay is not below the least.", (in_order(("pay_lower", "pay_upper")),)),
    _quoted_exactly("pay_phrase"),
    Rule(
        "occupation_has_evidence",
        "An occupation is in the catalogue, and has a group, a source, and a title that the ad or a correction gives.",
        (
            one_of("occupation", *OCCUPATIONS),
            one_of("isco_sub_major", *SUB_MAJOR_GROUPS),
            known_exactly_where(
                "occupation is not null or isco_sub_major is not null",
                *("isco_sub_major", "occupation_phrase", "occupation_source"),
            ),
            between("position_in_ad", 1, None),
        ),
        f"""
        select ad_id, occupation, isco_sub_major, occupation_phrase, occupation_source,
            if(occupation_source = 'text', instr(concat_ws(chr(10), {", ".join(WORDS)}), occupation_phrase), null)
                as position_in_ad
        from this left join ads using (ad_id)
        """,
    ),
)

AD_WORDING = (
    Rule(
        "audited_only",
        "Only housing, employment and credit ads are here.",
        (not_null("label"), one_of("label", *AUDITED_CLASSES)),
        "select ad_id, phrase_number, ad_labels.label from this left join ad_labels using (ad_id)",
    ),
    _quoted_exactly("phrase"),
)

AD_TIME_FEATURES = (
    _EVERY_AD,
    Rule(
        "duration_needs_dates",
        "An ad has a duration only if it has both dates.",
        (known_exactly_where("started_at is not null and stopped_at is not null", "duration_seconds"),),
        "select ad_id, duration_seconds, ads.started_at, ads.stopped_at from this left join ads using (ad_id)",
    ),
)

AD_TOPICS = (has_parent("ads", "ad_id"),)
