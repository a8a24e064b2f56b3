"""How occupations stand among an ad's subclasses. A topic's name holds no colon or slash, so none can clash."""

from audit_pipeline.enrich.occupations.catalogue import OCCUPATIONS, SUB_MAJOR_GROUPS

OCCUPATION, ISCO = "occupation:", "isco:"
"""The macro `with_added_subclasses` writes the same prefixes."""
PAIRED_WITH = " / "

OCCUPATION_NAMES = {
    **{ISCO + code: f"{name[0].lower()}{name[1:]}, ISCO-08 group {code}" for code, name in SUB_MAJOR_GROUPS.items()},
    **{OCCUPATION + code: occupation.name for code, occupation in OCCUPATIONS.items()},
}
GROUP_OF_OCCUPATION = {OCCUPATION + code: ISCO + occupation.sub_major for code, occupation in OCCUPATIONS.items()}


def subclass_name(subclass: str) -> str:
    """A subclass, topic, occupation or pair of occupations, as it stands within a sentence."""
    return " and ".join(OCCUPATION_NAMES.get(part) or part.replace("_", " ") for part in subclass.split(PAIRED_WITH))
