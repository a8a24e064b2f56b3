"""The analysis plan in the ledger, which shows whether thresholds and hypotheses came before the data."""

from operator import itemgetter
from typing import Any

from audit_pipeline.enrich.topics import study_topics
from audit_pipeline.skew.settings import analysis_settings, baseline_path
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import Entry, append_entry, read_ledger
from audit_pipeline.storage.study import Study


def current_plan(study: Study) -> dict[str, Any]:
    """The settings as the ledger stores them."""
    settings = analysis_settings(study)
    path = baseline_path(study, settings)
    plan = settings.model_dump(mode="json")
    plan["baseline_sha256"] = path and sha256_file(path)
    for hypothesis in plan["hypotheses"]:
        if hypothesis["platform"] is None:  # The key is optional in the ledger.
            del hypothesis["platform"]
        if terms := study_topics(study).get(hypothesis["subclass"]):  # Other terms make it another hypothesis.
            hypothesis["terms"] = list(terms)
    return plan


def register_plan(study: Study) -> None:
    """Enter the plan in the ledger, if the study states one and it has changed. Call it before data comes in."""
    if study.section("analysis") and (plan := current_plan(study)) != _latest_plan(read_ledger(study)):
        append_entry(study, "plan", {"plan": plan})


def was_fixed_before_data(study: Study, ledger: list[Entry]) -> bool:
    """Whether today's plan is the one that stood when the first ads came. A demo's ads do not count for real ones."""
    arrivals = [(is_synthetic, place) for place, entry in enumerate(ledger) for is_synthetic in _brought(entry)]
    earlier = _latest_plan(ledger[: min(arrivals)[1]] if arrivals else ledger)
    # A setting that a later release adds was not the user's to fix.
    return earlier is not None and all(earlier.get(key, value) == value for key, value in current_plan(study).items())


def setting_version(name: str, study: Study, ledger: list[Entry]) -> str:
    """A file's bytes count along with its name, and so do the topics that its rows may name."""
    if name == "baseline_file":
        file, content = itemgetter(name, "baseline_sha256")(current_plan(study))
        return sha256_json([file, content, *(study_topics(study) if file else ())])
    return sha256_json(analysis_settings(study).model_dump(mode="json")[name])


def plan_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json(was_fixed_before_data(study, ledger))


def _brought(entry: Entry) -> list[bool]:
    """For each file or page of ads that came with an entry, whether it is synthetic."""
    if entry["kind"] == "pull":
        return [entry["is_synthetic"] for page in entry["pages"] if page["is_source"]]
    return [file["is_synthetic"] for file in entry["files"]] if entry["kind"] == "import" else []


def _latest_plan(ledger: list[Entry]) -> dict[str, Any] | None:
    return next((entry["plan"] for entry in reversed(ledger) if entry["kind"] == "plan"), None)
