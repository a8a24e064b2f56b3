"""Which pages are one advertiser, because their ads ran on behalf of one payer or beneficiary."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.gate.rules import Tables
from audit_pipeline.storage.sql import Joined, Source
from audit_pipeline.tables.common import PLATFORM
from audit_pipeline.tables.schema import Column, Table, count

_OUTCOMES = ("joined", "placeholder", "listed_agency", "pays_for_others", "named_like_agency", "not_main", "alone")

SHARED_PAYERS = Table(
    "shared_payers",
    "skew",
    "Which pages count as one advertiser, and why. One row per page and name that another page's ads give too.",
    ("page_id", "name"),
    (
        Column("page_id", "text", "The page.", required=True),
        Column("name", "text", "The beneficiary, payer or byline, as the page's ads most often spell it.", True),
        Column("page_name", "text", "The page's name."),
        Column("role", "text", "What they most often give it as.", True, ("beneficiary", "payer", "byline")),
        count("ads", "The page's ads that give it."),
        Column("pages", "integer", "The pages that give it.", required=True, bounds=(2, None)),
        Column(
            "outcome",
            "text",
            "`joined`, or why not: a `placeholder`; a `listed_agency` of the settings; it `pays_for_others`; it is "
            "`named_like_agency`; it is `not_main`, since the page's ads ran more often for another; or the page is "
            "`alone` once the others are set aside.",
            True,
            _OUTCOMES,
        ),
        Column("joined_to", "text", "Of the pages that it joins, the one with the earliest ad. NULL if not joined."),
        PLATFORM,
    ),
    lineage={"page_id page_name platform": "ads.=", "*": "ads.page_id ads.beneficiary ads.payer ads.byline"},
)

AUDIENCES = ("ad_audiences", SHARED_PAYERS.name)
"""The inputs of a step that calls `with_payers`."""

LEGAL_FORMS = (
    "ab ad ae ag aps as asbl bv bvba co corp doo eood ev gmbh inc kft kg llc llp ltd limited lda mb nv ood ops ou oy "
    "oyj plc sa sarl sas sia sl slu spa spol spzoo srl sro uab ug vof vsi vzw zrt zs"
)
_GENERIC_WORDS = (
    "the an my our your de het een van der die das ein le la les un une du des el los las il lo gli os den det and of "
    "und en et new best first top smart pro global international national euro european group groupe grupo gruppo "
    "gruppe groep holding company studio team city stad stadt ville gemeente gemeinde mesto obec miasto gmina comune "
    "ayuntamiento stichting stiftung fondation fundacion fondazione fundacja foundation vereniging verein association "
    "asociacion associazione societe sociedad societa firma bureau buro bank banque banco banca hotel restaurant cafe "
    "auto garage st saint sint san dr job jobs werken werk karriere career careers recruitment personal immobilien "
    "immobilier inmobiliaria immobiliare makelaardij reality online social web creative"
)
"""Articles, and words with which the names of unrelated firms begin."""
_AUDIENCE_NOUNS = (
    "(all|the|our|new|potential|prospective|local|general|alle|de|die|onze|unsere|les|nos|los|nuestros|i|gli|os)*("
    "customers?|clients|consumers?|users?|people|public|everyone|everybody|audience|community|residents|students|"
    "buyers|homebuyers|homeowners|tenants|job(seeker|hunter|applicant)s?|candidates?|applicants?|employees|workers|"
    "klant(en)?|consumenten|werkzoekenden?|kandida(at|ten)|sollicitanten|iedereen|inwoners|"
    "kunden?|verbraucher|bewerber(innen)?|(arbeit|job)s?suchende|mitarbeiter|"
    "clientele|consommateurs|candidats?|(demandeurs|chercheurs)demploi|particuliers|tous|grandpublic|"
    "client(e|es|i)|consumidores|consumatori|candidat(os|i)|usuarios|utenti|publico|pubblico|todos|tutti|"
    "klien(t|ci|ti|tai)|kandydaci|konsumenci|zakazni(k|ci)|uchazeci(opraci)?|verejnost|kandidatai|"
    "kund(er|erna|erne)|(jobb|arbets)sokande|asiakkaat|tyonhakijat|ugyfelek|allaskeresok)"
)
"""Asked who benefits from an ad, some advertisers name those whom it is for."""
_PLACEHOLDERS = (
    r"^(\pL?|\d{1,2}|x+|na|no|nvt|none|null|nil|nan|unknown|undefined|not(applicable|available|specified)|tbd|test|"
    r"other|anonymous|n?anonym|private?|privat(e?person)?|personal|individual|me|myself|self|us|we|ich|wir|ik|wij|moi|"
    r"nous|yo|io|ja|eu|(the|my|our)?(payer|beneficiary|advertiser|client|customer|company|business|owner|page|admin)|"
    rf"meta|metaplatforms(ireland)?|facebook|instagram|{_AUDIENCE_NOUNS})$"
)
_AGENCY_WORDS = r"agenc|agentur|agenzia|\b(media|communications|digital)\b|marketing|advertis|re[kc]lam|werbe|publicit"


def shared_payers(tables: Tables, agencies: Sequence[str] = ()) -> pl.DataFrame:
    """From `ads`. `agencies` are names that must join no pages."""
    return tables.sql(
        Path(__file__).with_name("sql") / "shared_payers.sql",
        agencies=pl.DataFrame({"name": agencies}, {"name": pl.String}),
        legal_forms=LEGAL_FORMS.split(),
        generic_words=_GENERIC_WORDS.split(),
        placeholders=_PLACEHOLDERS,
        agency_words=_AGENCY_WORDS,
    )


def with_payers(tables: Inputs) -> Inputs:
    """The same inputs, in which `ad_audiences` has `joined_to`. That is how comparing.sql learns of the payers.

    It is not stored there, since one new page would then have every part of that table computed again.
    """
    joined = tables.read(SHARED_PAYERS.name, ["page_id", "joined_to"]).drop_nulls()
    return tables.with_tables(ad_audiences=Joined(joined, "page_id", tables.files("ad_audiences")))


def audiences(tables: Inputs) -> Source:
    return with_payers(tables).files("ad_audiences")
