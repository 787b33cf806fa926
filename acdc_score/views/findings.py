"""Findings for people: grouped by code, with a few examples of each and the advice said once."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acdc_score.model.codes import ERROR, GATE_CODES
from acdc_score.model.findings import Finding
from acdc_score.model.text import count_of
from acdc_score.views.render.console import Line, Span, wrapped

_LEAST_EXAMPLES, _MOST_EXAMPLES, _MOST_GATE_EXAMPLES = 3, 6, 20


class Group(NamedTuple):
    severity: str
    code: str
    total: int
    examples: list[str]
    advice: str  # that all examples share


def grouped(findings: Sequence[Finding], names_runs: bool) -> list[Group]:
    """Errors first."""
    by_code: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        by_code.setdefault((finding.severity, finding.code), []).append(finding)
    groups = []
    for (severity, code), of_code in sorted(by_code.items()):
        examples = of_code[:_MOST_GATE_EXAMPLES] if code in GATE_CODES else _varied(of_code)
        advice = _shared_sentences([finding.message for finding in examples])
        told = [
            _place(finding, names_runs) + finding.message.removesuffix(advice).rstrip()
            for finding in examples
        ]
        groups.append(Group(severity, code, len(of_code), told, advice))
    return groups


def _shared_sentences(messages: Sequence[str]) -> str:
    """Those that all messages end with. The first sentence of each says what was seen, and stays with it."""
    from_the_end = zip(*(message.split(". ")[:0:-1] for message in messages), strict=False)
    shared = [
        first for first, *_ in itertools.takewhile(lambda sentences: len(set(sentences)) == 1, from_the_end)
    ]
    return ". ".join(reversed(shared))


def _varied(findings: Sequence[Finding]) -> list[Finding]:
    """One of each cause and run before a second of any."""
    firsts: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        firsts.setdefault((finding.run, re.sub(r"[0-9.]+|E[DS]", "", finding.message)), finding)
    varied = list(firsts.values())[:_MOST_EXAMPLES]
    return list(dict.fromkeys([*varied, *findings[:_LEAST_EXAMPLES]]))[: max(len(varied), _LEAST_EXAMPLES)]


def _place(finding: Finding, names_runs: bool) -> str:
    where = f"{finding.patient} {finding.phase}".strip()
    if finding.file:
        where = "" if finding.message.startswith(finding.file) else finding.file
    run = finding.run if names_runs else ""
    if finding.patient and not finding.run:
        run = "reference"
    return "".join(f"{part}: " for part in (run, where) if part)


def finding_lines(
    findings: Sequence[Finding], names_runs: bool, where_all_are: str, width: int
) -> Iterator[Line]:
    for group in grouped(findings, names_runs):
        colour = "red" if group.severity == ERROR else "yellow"
        yield [Span(f"{group.severity} {group.code}", f"bold {colour}"), Span(f" ({group.total:,})")]
        for example in group.examples:
            yield from wrapped(example, width, "  ", hanging="  ")
        if group.total > len(group.examples):
            yield from wrapped(
                f"... and {group.total - len(group.examples):,} more{where_all_are}.", width, "  ", "dim"
            )
        if group.advice:
            yield from wrapped(f"-> {group.advice}", width, "  ", "cyan", hanging="   ")
        yield []


def tally(findings: Sequence[Finding], ok: bool) -> str:
    n_errors = sum(finding.severity == ERROR for finding in findings)
    counts = [
        count_of(count, noun)
        for count, noun in ((n_errors, "error"), (len(findings) - n_errors, "warning"))
        if count
    ]
    return (" and ".join(counts) or "no findings") + (
        "" if ok or n_errors else ", which --strict does not allow"
    )
