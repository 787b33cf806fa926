"""Whether scored patients were among the training cases, in words that name no patient."""

from collections.abc import Iterator

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.text import count_of, first_few
from acdc_score.results.outcome import Outcome
from acdc_score.summary.people import OVERLAP


def on_overlap(outcome: Outcome) -> Iterator[str]:
    """A sentence for the runs that --splits checked, or whose own folds show an overlap."""
    found = [finding for finding in outcome.findings if finding.code == OVERLAP]
    counts = {}
    for name, views in group_by(outcome.runs.values(), lambda run: run.name).items():
        scans, people = [scan for run in views for scan in run.scans], views[0].scores.people
        seen = [
            *(views[0].overlap or ()),
            *(each.patient.scan for each in found if each.run == name and each.patient),
        ]
        leaked = {people.get(scan, scan) for scan in seen}
        n_leaked = len({scan.subject for scan in scans if people.get(scan, scan) in leaked})
        if scans and (n_leaked or views[0].overlap is not None):
            counts[name] = n_leaked, len({scan.subject for scan in scans})
    n_runs = len(unique(run.name for run in outcome.runs.values() if run.scans))
    for (n_leaked, n_patients), names in group_by(counts, counts.__getitem__).items():
        whose = "" if len(names) == n_runs else f" for {first_few(names, 20)}"
        if n_leaked:
            share = (
                f"{n_leaked} of {count_of(n_patients, 'scored patient')} {'were' if n_leaked > 1 else 'was'}"
            )
            yield f"There was train-test overlap{whose}: {share} also among the training cases."
        else:
            yield (
                f"By their names, there was no train-test overlap{whose}: no scored patient is named among "
                "the training cases."
            )
