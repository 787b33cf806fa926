"""Findings: problems as values, and where they were found."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from acdc_score.core.codes import ERROR, code_of
from acdc_score.core.keys import PHASES, RunKey
from acdc_score.core.patients import Patient
from acdc_score.core.text import natural_order, worded
from acdc_score.errors import UnusableReferenceError
from acdc_score.structs import Struct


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
    `advice`, that of the code's entry in the catalogue is given. The fact `withheld` names the clinical
    measures that the scan does not get because of it: by name, as ALL, or by a structure at its phase.
    """

    code: str
    seen: str
    advice: str
    facts: Mapping[str, Any] = field(hash=False)

    def __init__(self, code: str, seen: str, advice: str = "", /, **facts: Any) -> None:
        self.code, self.seen, self.advice, self.facts = code, seen, advice, facts

    @cached_property
    def what_was_seen(self) -> str:
        return worded(self.seen, self.facts)

    @cached_property
    def what_to_do(self) -> str:
        return worded(self.advice, self.facts) or code_of(self.code).advice

    @property
    def frames(self) -> Sequence[int]:
        """The frames of a cine that it names, counted from 0."""
        return [self.facts["frame_index"]] if "frame_index" in self.facts else self.facts.get("frames", ())

    @property
    def cause(self) -> tuple[str, ...]:
        """What problems with one cause share: all but their figures, their patient and their phase."""
        words = (
            str(fact) for fact in self.facts.values() if fact not in PHASES and not isinstance(fact, Patient)
        )
        return self.code, self.seen, self.advice, *(text for text in words if not re.search("[0-9]", text))

    def __str__(self) -> str:
        return f"{self.what_was_seen}. {self.what_to_do}"

    def reworded(self, seen: str = "", advice: str = "", **facts: Any) -> "Problem":
        """The same problem with other templates, or with more facts."""
        return Problem(self.code, seen or self.seen, advice or self.advice, **{**self.facts, **facts})

    def at(
        self, run: str | RunKey, patient: Patient | None = None, phase: str = "", file: str = ""
    ) -> "Finding":
        """The finding that this is, at a place. One about a run within a view says which view."""
        if isinstance(run, str):
            return Finding(run, self, patient, phase, file)
        if run.view and patient is None:
            return self.reworded("In the view {view}, " + self.seen, view=run.view).at(run.name)
        return Finding(run.name, self, patient, phase, file)


class FindingRow(NamedTuple):
    """A finding in words, as findings.csv has it."""

    run: str
    severity: str
    code: str
    patient: str
    phase: str
    file: str
    message: str


class Finding(Struct, frozen=True):
    """A problem, and where it lies. `run` is empty if it lies in the reference."""

    run: str
    problem: Problem
    patient: Patient | None = None
    phase: str = ""
    file: str = ""

    @property
    def code(self) -> str:
        return self.problem.code

    @property
    def severity(self) -> str:
        return code_of(self.code).severity

    def row(self) -> FindingRow:
        place = str(self.patient or ""), self.phase, self.file
        return FindingRow(self.run, self.severity, self.code, *place, str(self.problem))


class Refusal(Exception):
    """Raised where one file cannot be used. Whoever reads the file makes a finding of it and goes on."""

    def __init__(self, code: str, seen: str, advice: str = "", /, **facts: Any) -> None:
        self.problem = Problem(code, seen, advice, **facts)

    @classmethod
    def of(cls, problem: Problem) -> "Refusal":
        return cls(problem.code, problem.seen, problem.advice, **problem.facts)

    def __str__(self) -> str:
        return self.problem.what_was_seen


class RefusedReferenceError(UnusableReferenceError):
    """An unusable reference, with the problem that its message tells."""

    problem: Problem

    @classmethod
    def of(cls, problem: Problem, message: str) -> "RefusedReferenceError":
        error = cls(message)
        error.problem = problem
        return error


@contextmanager
def unusable_if_refused(file: str) -> Iterator[None]:
    """Turns a `Refusal` into the end of the command, for a file of the reference."""
    try:
        yield
    except Refusal as refusal:
        message = f"The reference's {file} cannot be used. {refusal.problem}"
        raise RefusedReferenceError.of(refusal.problem, message) from None


def in_order(findings: Iterable[Finding], ignore: Collection[str] = ()) -> list[Finding]:
    """The findings that count, once each: by run, errors first."""
    by_row = {finding.row(): finding for finding in findings if finding.code not in ignore}

    def order(row: FindingRow) -> tuple[object, ...]:
        return natural_order(row.run), row.severity, row.code, natural_order(row.patient), *row[4:]

    return [by_row[row] for row in sorted(by_row, key=order)]


def passes(findings: Iterable[Finding | FindingRow], strict: bool) -> bool:
    """Whether the command ends with status 0."""
    return not any(strict or finding.severity == ERROR for finding in findings)


def taken_as_it_lies(codes: Sequence[str], whose: str = "The input") -> Note:
    """The note on doubts that --ignore has overruled."""
    return Note("{whose} was taken as it lies, with --ignore {codes:few 99}.", whose=whose, codes=codes)
