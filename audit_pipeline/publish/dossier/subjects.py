"""Finds the advertiser, payer or topic that a user named."""

import duckdb

from audit_pipeline.enrich.topics import study_topics
from audit_pipeline.errors import AuditError
from audit_pipeline.publish.query import OWN_MEMORY, open_database
from audit_pipeline.publish.report.names import LATEST_NAME
from audit_pipeline.skew.payers import LEGAL_FORMS
from audit_pipeline.skew.subclass_names import subclass_name
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.wording import counted, quoted

_CANDIDATES_NAMED = 10

_PAGES = f"SELECT page_id, {LATEST_NAME} FROM ads WHERE page_id NOT NULL GROUP BY page_id HAVING {{}}"
_MATCHES = (
    "page_id = $name",
    "bool_or(lower(nfc_normalize(page_name)) = lower(nfc_normalize($name)))",
    "bool_or(contains(strip_accents(lower(page_name)), strip_accents(lower($name))))",
)
# Spellings are one name by the rule of shared_payers.sql.
_PAYERS = rf"""
CREATE TEMP MACRO plain(name) AS array_to_string([
    word FOR word IN regexp_extract_all(regexp_replace(lower(strip_accents(name)), '[./]', '', 'g'), '[\pL\pN]+')
    IF word NOT IN {LEGAL_FORMS.split()}
], '');
CREATE TEMP TABLE payers AS
SELECT plain(name) AS plain_name, first(name ORDER BY ads DESC, name) AS name, list(name ORDER BY name) AS spellings
FROM (SELECT name, count(*) AS ads FROM (SELECT unnest([payer, beneficiary, byline]) AS name FROM ads) GROUP BY name)
WHERE plain(name) <> '' GROUP BY 1
"""
_PAYER_MATCHES = ("plain_name = plain($name)", "contains(plain_name, nullif(plain($name), ''))")
_IS_PLACEHOLDER = "FROM shared_payers WHERE outcome = 'placeholder' AND plain(name) = plain(?)"
_SUBCLASSES = f"SELECT DISTINCT unnest(subclasses) FROM ad_audiences WHERE label IN {AUDITED_CLASSES} ORDER BY 1"


def find_advertiser(study: Study, name: str) -> str:
    """The page with this id, or this name, or else with these letters in its name."""
    if not name.strip():
        raise AuditError("The advertiser's name is empty.")
    with open_database(study) as database:
        for match in _MATCHES:
            pages = database.execute(f"{_PAGES.format(match)} ORDER BY 2, 1", {"name": name.strip()}).fetchall()
            if len(pages) == 1:
                return str(pages[0][0])
            if pages:
                choices = _lines([f"{page_id}  {page_name}" for page_id, page_name in pages])
                raise AuditError(f"{counted(len(pages), 'advertiser')} match {quoted(name)}. Give an id:{choices}")
    raise AuditError(f"No advertiser in this study has the id or name {quoted(name)}. The report lists them.")


def find_payer(study: Study, name: str) -> str:
    """The payer, beneficiary or byline with this name, or else with these letters in it, as most ads spell it."""
    with open_database(study, OWN_MEMORY) as database:
        return payer_spellings(database, name)[0]


def payer_spellings(database: duckdb.DuckDBPyConnection, name: str) -> tuple[str, list[str]]:
    """The commonest, and all of them."""
    database.execute(_PAYERS)
    for match in _PAYER_MATCHES:
        query = f"SELECT name, spellings FROM payers WHERE {match} ORDER BY name"
        payers = database.execute(query, {"name": name}).fetchall()
        if payers[1:]:
            choices = _lines([payer for payer, _ in payers])
            raise AuditError(f"{counted(len(payers), 'payer')} match {quoted(name)}. Give a whole name:{choices}")
        for payer, spellings in payers:
            if database.execute(_IS_PLACEHOLDER, [payer]).fetchall():
                raise AuditError(f"{quoted(payer)} is a placeholder that unrelated pages give, and not a payer.")
            return payer, spellings
    raise AuditError(f"No ad in this study gives {quoted(name)} as its payer, beneficiary or byline.")


def find_topic(study: Study, name: str) -> str:
    """One of the study's own topics, or else a subclass or an occupation that its ads have."""
    with open_database(study, OWN_MEMORY) as database:
        held = [code for (code,) in database.execute(_SUBCLASSES).fetchall()]
    known = list(dict.fromkeys([*study_topics(study), *held]))
    wanted = name.replace("_", " ").strip().casefold()
    for code in known:
        if wanted in (code.replace("_", " ").casefold(), subclass_name(code).casefold()):
            return code
    choices = f" It has:{_lines(list(dict.fromkeys(map(subclass_name, known))))}" if known else ""
    raise AuditError(f"This study has no topic, subclass or occupation {quoted(name)}.{choices}")


def _lines(choices: list[str]) -> str:
    more = [f"and {len(choices) - _CANDIDATES_NAMED:,} more"] if choices[_CANDIDATES_NAMED:] else []
    return "".join(f"\n  {line}" for line in [*choices[:_CANDIDATES_NAMED], *more])
