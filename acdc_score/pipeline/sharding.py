"""Marks a run that --patients has cut as a shard, so that `compare` can join it with the others."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from acdc_score.core.keys import Key, Scan, in_natural_order
from acdc_score.core.measures import MeasureTable
from acdc_score.core.patients import Patients
from acdc_score.formats.tables.sheets import read_bytes
from acdc_score.options.parsing import Options
from acdc_score.pairing.choosing import choose_patients, wanted_patients
from acdc_score.pairing.planning import Plan, StudyTask
from acdc_score.pipeline.examining import Examiner
from acdc_score.results.review import CaseSigns, Sign
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.shards import LeftOut, ReviewedCase, Shard
from acdc_score.results.sides import with_indexed
from acdc_score.store.fingerprints import Fingerprinter, digest_of, this_build
from acdc_score.structs import replace


def shards_of(plan: Plan, examiner: Examiner, options: Options) -> dict[str, Shard]:
    """By run: its digest and all of its patients. A run that --patients leaves whole has none."""
    roster, cases = plan.roster, replace(options.cases, patients=None, pairs=None, splits=None)
    present = {run: set(pairing.scans) for run, pairing in plan.pairings.items()}
    whole = choose_patients(present, wanted_patients(roster.patients, cases), cases)
    taken = {(run, scan) for task in plan.tasks for run, scans in task.runs.items() for scan in scans}
    if not (cut := [run for run in whole if any((run, scan) not in taken for scan in whole[run])]):
        return {}
    doubts = options.reading.repair, sorted(options.reading.ignore)
    groups = options.analysis.metadata and read_bytes(options.analysis.metadata), options.analysis.by
    settings = Fingerprinter().digest(this_build(), examiner.settings, doubts, groups, cases)
    digests = {run: _digest_of_run(plan, run) for run in plan.pairings}
    rivals = list(digests.items()) if examiner.compare else []
    return {
        run: Shard(
            digest_of(settings, digests[run], rivals),
            [str(roster.patients[scan]) for scan in sorted(whole[run], key=in_natural_order)],
        )
        for run in cut
    }


def _digest_of_run(plan: Plan, run: str) -> str:
    digests, submitted = [], plan.pairings[run].scans
    for scan, expected in plan.roster.scans.items():
        runs = {run: {scan: submitted[scan]} if scan in submitted else {}}
        task = StudyTask({scan: expected}, plan.roster.has_labels, plan.phases, runs).without_images
        files = Fingerprinter(plan.reading.seeks_probabilities, is_quick=True)
        digests.append(files.digest(task.expected, task.runs[run]))
    return digest_of(digests)


def with_what_is_left_out(shard: Shard, before: ScoredRun, after: ScoredRun, reference: Reference) -> Shard:
    """`after` is what `side_by_side` has made of the run."""
    kept = {(name, scan.view) for name, values in after.measures.items() for scan in values}

    def left_out(table: MeasureTable) -> list[LeftOut]:
        return [
            LeftOut(name, str(reference.patients[scan]), None if math.isnan(number) else number, status)
            for name, values in with_indexed(table, before, reference).items()
            for scan, (number, status) in values.items()
            if (name, scan.view) not in kept and scan in reference.patients
        ]

    return msgspec.structs.replace(
        shard,
        patients=[str(reference.patients[scan]) for scan in before.scans],
        left_out=left_out(before.measures),
        true_left_out=left_out(before.true_measures or {}),
    )


def with_signs(
    shard: Shard,
    patients: Patients,
    cases: Mapping[Key, CaseSigns | None],
    dice: Mapping[Key, Mapping[str, float]],
    of_cines: Mapping[Scan, Sequence[Sign]],
) -> Shard:
    """The last three are the arguments of `review_of_maps`."""
    reviewed = [
        ReviewedCase(str(patients[key.scan]), key.phase, signs, dict(dice.get(key, {})))
        for key, signs in cases.items()
    ]
    cine_signs = {str(patients[scan]): list(signs) for scan, signs in of_cines.items() if scan in patients}
    return msgspec.structs.replace(shard, reviewed=reviewed, cine_signs=cine_signs)
