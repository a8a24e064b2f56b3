"""What `init` and `terms` do."""

from typing import Any

import click

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.collect import warn_of_limits
from audit_pipeline.cli.terminal import print_table, say
from audit_pipeline.cli.workflow import build_stale
from audit_pipeline.enrich import further_queries
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import locked_build
from audit_pipeline.raw.api import template
from audit_pipeline.raw.api.access import TOKEN_VARIABLE
from audit_pipeline.raw.api.settings import checked_settings, collect_settings
from audit_pipeline.raw.inbox import inbox_folder
from audit_pipeline.skew.plan import register_plan
from audit_pipeline.skew.settings import CONFIG_TEMPLATE
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted, percent, printable


def init(study: Study, given: dict[str, Any], force: bool) -> None:
    checked_settings(section := template.starter_section(given))  # Before any folder is made.
    if template.has_own_queries(study.create()) and not force:
        raise AuditError(f"{study.config} already has a [collect] section. Edit it, or replace it with --force.")
    settings = template.write_section(study, section, "" if "analysis" in study.settings() else CONFIG_TEMPLATE)
    register_plan(study)
    inbox_folder(study).mkdir(exist_ok=True)
    warn_of_limits(settings, settings.windows()[1:])  # The first window nearly always reaches back past a year.
    click.echo(printable(str(study.config)))
    say(
        f"Queries: {len(settings.queries):,}, over {counted(len(settings.windows()), settings.partition)}. Read the "
        f"file, try `adaudit collect --dry-run`, and then set {TOKEN_VARIABLE} and run `adaudit collect`."
    )


def print_suggestions(study: Study, most: int) -> None:
    known = [query.search_terms for query in collect_settings(study.open()).queries if query.search_terms]
    build_stale(study)
    with locked_build(study, STEPS) as build:
        ads = build.read("ads", ["ad_id", "page_id", "text", "is_synthetic"])
        ads = ads.join(build.read("ad_labels", ["ad_id", "label"]), on="ad_id")
    found = further_queries.suggest_terms(ads, known, most)
    if found.is_empty():
        raise AuditError(
            f"There is no term to suggest yet. One needs {further_queries.LEAST_ADVERTISERS} advertisers of one class."
        )
    if ads["is_synthetic"].any():
        say("Synthetic data: these terms come from generated ads.")
    rows = [(label, term, f"{count:,}", percent(share)) for label, term, count, share in found.iter_rows()]
    print_table(("Class", "Term", "Advertisers", "Of all who use it"), rows, [False, False, True, True])
    say(f"Add those that fit to `terms` in {study.config}, and run `adaudit collect`.")
