"""Findings: problems as values, and where they were found."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from acdc_score.core.codes import CATALOGUE, ERROR
from acdc_score.core.table import Table
from acdc_score.core.text import natural_order
from acdc_score.errors import UnusableReferenceError


class Finding(NamedTuple):
    """A row of findings.csv. `run` is empty for a finding about the reference."""

    run: str
    severity: str
    code: str
    patient: str
    phase: str
    file: str
    message: str


class Place(NamedTuple):
    """What a finding is about."""

    run: str
    patient: str = ""
    phase: str = ""
    file: str = ""


class Problem(NamedTuple):
    """What a finding says, before it is known whose it is."""

    code: str
    seen: str
    advice: str = ""  # in place of the catalogue's

    def at(self, run: str, patient: str = "", phase: str = "", file: str = "") -> Finding:
        known = CATALOGUE[self.code]
        message = f"{self.seen}. {self.advice or known.advice}"
        return Finding(run, known.severity, self.code, patient, phase, file, message)


class Refusal(Exception):
    """Raised where one file cannot be used. Whoever reads it makes a finding of it and goes on."""

    def __init__(self, code: str, seen: str, advice: str = "") -> None:
        super().__init__(seen)
        self.problem = Problem(code, seen, advice)


@contextmanager
def unusable_if_refused(file: str) -> Iterator[None]:
    """For a file of the reference, without which nothing can be scored."""
    try:
        yield
    except Refusal as refusal:
        message = refusal.problem.at("").message
        raise UnusableReferenceError(f"The reference's {file} cannot be used. {message}") from None


def in_order(findings: Iterable[Finding], ignore: Collection[str] = ()) -> list[Finding]:
    """The findings that count, once each: by run, errors first."""
    return sorted(
        {finding for finding in findings if finding.code not in ignore},
        key=lambda f: (natural_order(f.run), f.severity, f.code, natural_order(f.patient), f[4:]),
    )


def passes(findings: Iterable[Finding], strict: bool) -> bool:
    return not any(strict or finding.severity == ERROR for finding in findings)


def findings_in(table: Table[Any]) -> list[Finding]:
    return [Finding(*row) for row in table.select(*Finding._fields).rows]


def taken_as_it_lies(codes: Iterable[str], whose: str = "The input") -> str:
    return f"{whose} was taken as it lies, with --ignore {', '.join(codes)}."
