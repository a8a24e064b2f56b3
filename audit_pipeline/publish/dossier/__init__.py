"""Dossiers: two pages and an annex on an advertiser, a payer, a topic or the platform, fit to attach to a complaint."""

from audit_pipeline.publish.dossier.compose import advertiser_dossier, payer_dossier, platform_dossier, topic_dossier
from audit_pipeline.publish.dossier.subjects import find_advertiser, find_payer, find_topic

__all__ = [
    "advertiser_dossier",
    "find_advertiser",
    "find_payer",
    "find_topic",
    "payer_dossier",
    "platform_dossier",
    "topic_dossier",
]
