"""The rules that a dossier's findings bear on, each once."""

from dataclasses import dataclass, field

from audit_pipeline.publish.report.cell_references import Cells
from audit_pipeline.skew.law import Provision, provisions_named


@dataclass
class Rule:
    number: int
    name: str
    findings: list[Cells] = field(default_factory=list)
    versions: list[tuple[Provision, list[str]]] = field(default_factory=list)
    """Each with the countries that it is named for. A platform's policy differs from one to the next."""


def rules_of(findings: list[Cells]) -> list[Rule]:
    """Numbered in the order of the findings, so that the first finding's come first."""
    rules: dict[str, Rule] = {}
    for finding in findings:
        for provision in provisions_named(finding["rules"], country := finding["country"]):
            rule = rules.setdefault(provision.name, Rule(len(rules) + 1, provision.name))
            if not rule.findings or rule.findings[-1] is not finding:
                rule.findings.append(finding)
            countries = next((named for version, named in rule.versions if version is provision), None)
            if countries is None:
                rule.versions.append((provision, [country]))
            elif country not in countries:
                countries.append(country)
    return list(rules.values())
