"""Every finding for the page, by code, with what the code means."""

from collections.abc import Sequence
from typing import NamedTuple

from acdc_score.model.codes import CATALOGUE, Code
from acdc_score.model.findings import Finding


class CodeGroup(NamedTuple):
    severity: str
    code: str
    explanation: str
    findings: list[Finding]  # without the advice that the explanation gives


def by_code(findings: Sequence[Finding]) -> list[CodeGroup]:
    """Errors first."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.code), []).append(finding)
    return [_group(severity, code, of_code) for (severity, code), of_code in sorted(groups.items())]


def _group(severity: str, code: str, findings: Sequence[Finding]) -> CodeGroup:
    # Saved results may hold a code of another release.
    _, meaning, advice, _ = CATALOGUE.get(code, Code(severity, "", ""))
    told = [finding._replace(message=finding.message.removesuffix(advice).rstrip()) for finding in findings]
    return CodeGroup(severity, code, f"{meaning} {advice}".strip(), told)
