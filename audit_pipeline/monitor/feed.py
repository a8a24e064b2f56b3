"""The alerts as an Atom feed (RFC 4287)."""

import re
import uuid
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from audit_pipeline.monitor.alerts import Alert
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.wording import printable

_MOST_ENTRIES = 1000


def atom_feed(alerts: list[Alert], first_entry: Entry, report: str) -> bytes:
    """The ledger's first entry gives the ids, so they stay when the study is moved."""
    study = uuid.uuid5(uuid.NAMESPACE_OID, first_entry["hash"])
    newest = sorted(alerts, key=lambda alert: alert.at, reverse=True)[:_MOST_ENTRIES]
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = newest[0].at if newest else datetime.fromisoformat(first_entry["at"])
    _describe(feed, study, "adaudit: leads and findings", updated, report)
    SubElement(SubElement(feed, "author"), "name").text = "adaudit"
    for alert in newest:
        entry = SubElement(feed, "entry")
        _describe(entry, uuid.uuid5(study, alert.first_id), alert.title, alert.at, report)
        for term in (alert.event, alert.finding["kind"]):
            SubElement(entry, "category", term=term)
        SubElement(entry, "summary", type="text").text = re.sub("[\ufffe\uffff]", "", printable(alert.summary))
    indent(feed)
    return bytes(tostring(feed, "utf-8", xml_declaration=True))


def _describe(element: Element, name: uuid.UUID, title: str, updated: datetime, link: str) -> None:
    for tag, text in (("id", name.urn), ("title", title), ("updated", updated.isoformat(timespec="seconds"))):
        SubElement(element, tag).text = printable(text)
    SubElement(element, "link", href=link)
