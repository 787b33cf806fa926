"""Findings: problems as values, and where they were found."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acdc_score.core.codes import CATALOGUE, ERROR
from acdc_score.core.table import Table
from acdc_score.core.text import natural_order, worded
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


@dataclass(unsafe_hash=True, init=False)
class Note:
    """A remark on how the input was taken: a template for `worded`, and the facts that fill it."""

    template: str
    facts: Mapping[str, Any] = field(hash=False)

    def __init__(self, template: str, /, **facts: Any) -> None:
        self.template, self.facts = template, facts

    def __str__(self) -> str:
        return worded(self.template, self.facts)


@dataclass(unsafe_hash=True, init=False)
class Problem:
    """What is wrong with an input, before it is known whose input it is.

    `seen` and `advice` are templates for `worded`, which `facts` fill. `seen` has no full stop. Without
    `advice`, that of the code's entry in the catalogue is given.
    """

    code: str
    seen: str
    advice: str
    facts: Mapping[str, Any] = field(hash=False)

    def __init__(self, code: str, seen: str, advice: str = "", /, **facts: Any) -> None:
        self.code, self.seen, self.advice, self.facts = code, seen, advice, facts

    @property
    def what_was_seen(self) -> str:
        return worded(self.seen, self.facts)

    @property
    def what_to_do(self) -> str:
        return worded(self.advice, self.facts) or CATALOGUE[self.code].advice

    def __str__(self) -> str:
        return f"{self.what_was_seen}. {self.what_to_do}"

    def reworded(self, seen: str = "", advice: str = "", **facts: Any) -> "Problem":
        """The same problem with other templates, or with more facts."""
        return Problem(self.code, seen or self.seen, advice or self.advice, **{**self.facts, **facts})

    def at(self, run: str, patient: str = "", phase: str = "", file: str = "") -> Finding:
        return Finding(run, CATALOGUE[self.code].severity, self.code, patient, phase, file, str(self))


class Refusal(Exception):
    """Raised where one file cannot be used. Whoever reads the file makes a finding of it and goes on."""

    def __init__(self, code: str, seen: str, advice: str = "", /, **facts: Any) -> None:
        self.problem = Problem(code, seen, advice, **facts)

    @classmethod
    def of(cls, problem: Problem) -> "Refusal":
        return cls(problem.code, problem.seen, problem.advice, **problem.facts)

    def __str__(self) -> str:
        return self.problem.what_was_seen


@contextmanager
def unusable_if_refused(file: str) -> Iterator[None]:
    """For a file of the reference, without which nothing can be scored."""
    try:
        yield
    except Refusal as refusal:
        message = refusal.problem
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
