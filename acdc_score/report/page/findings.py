"""The findings for the page, by code, with what the code means."""

from collections.abc import Sequence
from typing import NamedTuple

from acdc_score.core.codes import CATALOGUE, Code
from acdc_score.core.findings import Finding
from acdc_score.report.findings import by_cause, how_many


class CodeGroup(NamedTuple):
    severity: str
    code: str
    explanation: str
    total: int
    causes: list[tuple[str, Finding]]  # how many share each, if many do, and the first without its advice


def by_code(findings: Sequence[Finding], names_runs: bool) -> list[CodeGroup]:
    """Errors first."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.code), []).append(finding)
    return [
        _group(severity, code, of_code, names_runs) for (severity, code), of_code in sorted(groups.items())
    ]


def _group(severity: str, code: str, findings: Sequence[Finding], names_runs: bool) -> CodeGroup:
    # Saved results may hold a code of another release.
    _, meaning, advice, _ = CATALOGUE.get(code, Code(severity, "", ""))
    told = [
        (
            how_many([first, *rest], names_runs) if rest else "",
            first._replace(message=first.message.removesuffix(advice).rstrip()),
        )
        for first, *rest in by_cause(findings)
    ]
    return CodeGroup(severity, code, f"{meaning} {advice}".strip(), len(findings), told)
