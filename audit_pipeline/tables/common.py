"""Vocabularies and columns that several tables share."""

import re
from dataclasses import replace

from audit_pipeline.tables.schema import Column, Table

EU = frozenset(
    (
        *("AT", "BE", "BG", "CY", "CZ", "DE", "DK", "EE", "ES", "FI", "FR", "GR", "HR", "HU"),
        *("IE", "IT", "LT", "LU", "LV", "MT", "NL", "PL", "PT", "RO", "SE", "SI", "SK"),
        *("AX", "GF", "GP", "MF", "MQ", "RE", "YT"),
    )
)
"""With the territories that have codes of their own."""

GENDERS = ("female", "male", "unknown")
GENDER_SPELLINGS = {
    **dict.fromkeys(("female", "females", "women", "woman", "f", "w"), "female"),
    **dict.fromkeys(("male", "males", "men", "man", "m"), "male"),
    **dict.fromkeys(("unknown", "uncategorized", "undetermined", "unspecified", "u"), "unknown"),
    **dict.fromkeys(("other", "non-binary", "nonbinary"), "unknown"),
}
"""In lower case, for every file that is read. A table may have several kinds of unknown, which add up."""
AGES = ("13-17", "18-24", "25-34", "35-44", "45-54", "55-64", "65+", "unknown")
OWN_BAND = r"^\d{1,2}(-\d{1,2}|\+)$"
"""An age band that another platform may have."""
TIE = "tie"

META = "meta"

AUDITED_CLASSES = ("housing", "employment", "credit")
CLASSES = (*AUDITED_CLASSES, "political", "other")
CATEGORY_CLASSES = {**{name: name for name in AUDITED_CLASSES}, "financial": "credit"}
"""The audited class that each of Meta's special ad categories stands for."""
UNCLEAR = "unclear"
LABELS = (*CLASSES, UNCLEAR)

AD_ID = Column("ad_id", "text", "The ad's id in the Ad Library.", required=True)
SOURCE = Column("source_sha256", "text", "SHA-256 of the stored file that the row comes from.", required=True)
POSITION = Column("position", "integer", "Which record of that file, counting from 1.", required=True, bounds=(1, None))
PLACE = Column("place", "text", "Where to find the record in the file: its line, or its number.", required=True)
LABEL = Column("label", "text", "What the ad offers; `unclear` if its text does not tell.", True, values=LABELS)
GENDER = Column(
    "gender", "text", "Gender as the platform reports it. `unknown` includes non-binary people.", True, GENDERS
)
AGE = Column("age", "text", "Meta's age band, or another platform's own, such as `55+`.", True, AGES, pattern=OWN_BAND)
PLATFORM = Column("platform", "text", "The platform whose ads these are: `meta`, or a mapping's.", required=True)
DECLARED_CATEGORIES = Column(
    "declared_categories", "texts", "What the advertiser declared it as, where a source says.", True
)
IS_SYNTHETIC = Column("is_synthetic", "flag", "Whether this is generated data, and not real.", required=True)

JOB_FAMILIES = {
    "11": "management",
    "13": "business_and_financial",
    "15": "computer_and_mathematical",
    "17": "architecture_and_engineering",
    "19": "science",
    "21": "community_and_social_service",
    "23": "legal",
    "25": "education_and_library",
    "27": "arts_sports_and_media",
    "29": "healthcare_practitioners",
    "31": "healthcare_support",
    "33": "protective_service",
    "35": "food_preparation_and_serving",
    "37": "cleaning_and_grounds",
    "39": "personal_care",
    "41": "sales",
    "43": "office_and_administrative_support",
    "45": "farming_fishing_and_forestry",
    "47": "construction_and_extraction",
    "49": "installation_maintenance_and_repair",
    "51": "production",
    "53": "transportation_and_material_moving",
    "55": "military",
}
"""The major groups of the US Standard Occupational Classification, by code."""

SUBCLASSES = {
    "housing": ("rent", "sale", "agent_service"),
    "employment": tuple(JOB_FAMILIES.values()),
    "credit": (
        *("mortgage", "auto_loan", "student_loan", "personal_loan", "business_loan"),
        *("credit_card", "credit_score", "debt_relief", "insurance"),
    ),
}


def platform_code(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower())


def per_platform(table: Table, platform: Column = PLATFORM) -> Table:
    """The table with its rows once for each platform."""
    return replace(
        table,
        description=table.description.replace("One row per ", "One row per platform, "),
        key=(platform.name, *table.key),
        columns=(*table.columns, platform),
    )


def gender_group(spelling: str) -> str:
    """The same for two spellings of one group, and different for two kinds of unknown."""
    gender = GENDER_SPELLINGS.get(spelling := spelling.lower(), "unknown")
    return spelling if gender == "unknown" else gender
