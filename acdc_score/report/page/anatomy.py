"""The anatomical faults in words, each with links to the slices that have it."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from acdc_score.core.grouping import group_by
from acdc_score.core.keys import RunKey
from acdc_score.core.text import count_of
from acdc_score.report.figures.styles import Link
from acdc_score.report.page.parts import Sentence
from acdc_score.report.tables.analysis import FAULTS
from acdc_score.results.outcome import Outcome

_MOST_LINKS = 5


def fault_sentences(outcome: Outcome, runs: Sequence[RunKey]) -> Iterator[Sentence]:
    """For each fault that the reference lacks, the commonest first: what it is, and who has it most."""
    own = (row for row in outcome.rows("anatomy", runs) if not row.in_reference)
    by_fault = {
        fault: sorted(group_by(rows, attrgetter("patient")).values(), key=len, reverse=True)
        for fault, rows in group_by(own, attrgetter("fault")).items()
    }
    for fault in sorted(by_fault, key=lambda fault: -len(by_fault[fault])):
        shown = (rows[len(rows) // 2] for rows in by_fault[fault][:_MOST_LINKS])
        links = [piece for row in shown for piece in (", ", Link.to(row.patient, row.phase, row.slice))][1:]
        n_patients = len(by_fault[fault])
        who = count_of(n_patients, "patient") + (", most often in " if n_patients > _MOST_LINKS else ": ")
        yield [f"{FAULTS[fault]} ({fault}) in {who}", *links, "."]
