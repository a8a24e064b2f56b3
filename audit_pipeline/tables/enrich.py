"""Tables of the enrich stage."""

from audit_pipeline.tables.common import AD_ID, LABEL
from audit_pipeline.tables.schema import Column, Table, count

MODEL_ID = Column("model_id", "text", "A hash of the model's training data and settings.", required=True)
MODE = Column("mode", "text", "The kind of model.", required=True)

CLASSIFIER = Table(
    "classifier",
    "enrich",
    "The trained model, learned from the model-written corpus that ships with adaudit. One row per model.",
    ("mode",),
    (
        MODE,
        MODEL_ID,
        Column("model_path", "text", "Its weights, as plain arrays, within the study.", required=True),
        count("training_ads", "Ads that it learned from."),
        count("classes", "Classes that it can give."),
        count("terms", "Features that it weighs."),
    ),
)

AD_LABELS = Table(
    "ad_labels",
    "enrich",
    "What each ad offers, as a model reads it. One row per ad.",
    ("ad_id",),
    (
        AD_ID,
        LABEL.as_paper("predicted_label"),
        Column("subclasses", "texts", "Kinds of credit or housing, or the job family.", True, paper="ad_subClass"),
        Column("confidence", "share", "The model's probability for the label; NULL for `unclear`."),
        MODE,
        MODEL_ID,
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
