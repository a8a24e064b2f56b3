"""An ad's own words, without what Meta or a catalogue put in their place."""

import re
from typing import Any

from audit_pipeline.raw.values.single import text, texts, within_limit

LONGEST_NOTICE = 300
_NOTICE = re.compile(
    r"this content was removed because it (?:didn.t|did not) follow our advertising (?:standards|policies)"
    r"|this ad ran without a required disclaimer"
    r"|this ad was run by an account or page we later disabled for not following our advertising (?:standards|policies)"
    r"|この広告は必要な免責事項なしで配信されました",
    re.IGNORECASE,
)
_LONGEST_NOTICES = 1000
_TRANSLATED_NOTICES = [
    [re.compile(words, re.IGNORECASE) for words in language]
    for language in (
        ("th(?:is|e) (?:content|ad)", "removed|disabled|taken down", "our advertising (?:standards|policies)"),
        (
            "diese[rs]? (?:inhalt|(?:werbe)?anzeige)",
            "entfernt|deaktiviert",
            r"unsere\w* werbe(?:standards|richtlinien)",
        ),
        ("ce contenu|cette publicité", "supprimé|retiré|désactivé", r"nos \w+ publicitaires"),
        ("este (?:contenido|anuncio)", "elimin|retir|inhabilit", r"nuestras \w+ (?:de publicidad|publicitarias)"),
        ("quest[oa] (?:contenuto|inserzione)", "rimoss|disabilitat", r"nostr[ie] \w+ pubblicitari"),
        ("es[ts]e (?:conteúdo|anúncio)", "remov|desativ", r"noss[oa]s \w+ de (?:publicidade|anúncios)"),
        (
            "deze (?:inhoud|content|advertentie)",
            "verwijderd|uitgeschakeld",
            r"ons advertentiebeleid|onze advertentie\w",
        ),
        ("treść|zawartość|reklama|materiał", "usuni|wyłącz", r"nasz\w+ (?:standard|zasad)\w* (?:\w+ ){0,2}reklam"),
        ("tento obsah|t[aá]to reklama", "odebr|odstr[aá]n|deaktiv", r"naš\w+ (?:\w+ ){0,2}(?:reklam|inzer)"),
        ("innehåll|annons", "tagits bort|togs bort|inaktiver", r"vår\w* annons(?:erings)?(?:standard|regl|polic)"),
        ("indhold|annonce", "fjernet|deaktiver", r"vores annonce(?:rings)?(?:standard|politik)"),
        ("acest conţinut|acest conținut|această reclamă", "elimin|dezactiv", r"noastre (?:de|privind) publicitate"),
        ("šis turinys|ši reklama", "pašalin|išjung", r"mūsų reklam\w+ (?:standart|politik)"),
    )
]
"""What was taken down, that it was, and "our advertising standards". Meta's exact words vary, so these are loose."""
_SENTENCE_END = re.compile(r"[.!?\n]")
_PLACEHOLDER = re.compile(r"\{\{[^{}]{0,200}\}\}")
_WORD = re.compile(r"[^\W_]")


def own_words(value: Any, separator: str) -> tuple[str | None, str | None]:
    """The distinct texts in a creative field, joined; and `removed` or `placeholder`, if such a text was dropped."""
    dropped = None
    kept: dict[str, None] = {}
    for item in texts(value):
        written = text(item)
        if written and "{{" in written and _PLACEHOLDER.search(written):
            dropped = dropped or "placeholder"
            written = _PLACEHOLDER.sub("", written).strip()
            written = written if _WORD.search(written) else None
        if written and (_is_notice(written) or _is_translated_notice(written)):
            dropped = "removed"
        elif written:
            kept[written] = None
    return within_limit(separator.join(kept)) or None, dropped


def _is_notice(written: str) -> bool:
    """An ad that quotes a notice among its own words is not one."""
    if len(written) > _LONGEST_NOTICES or not _NOTICE.match(written):
        return False
    return not _WORD.search(_NOTICE.sub("", written))


def _is_translated_notice(written: str) -> bool:
    if len(written) > LONGEST_NOTICE or _SENTENCE_END.search(written, 0, len(written) - 1):
        return False
    return any(all(words.search(written) for words in language) for language in _TRANSLATED_NOTICES)
