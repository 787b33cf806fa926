"""`index`: a reference's cases and headers in one small file."""

import os
from pathlib import Path

from acdc_score import pipeline
from acdc_score.checks.evidence import Examiner, nothing
from acdc_score.core.keys import VIEWS
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike
from acdc_score.pairing.planning import Plan, chosen_phases, reference_at, tasks_for, wanted_patients
from acdc_score.pairing.reference import suggesting_a_dataset
from acdc_score.pairing.settling import with_labels_settled, with_phases_settled
from acdc_score.store.index import Index, index_bytes, is_index, is_replaceable
from acdc_score.store.outputs import write_file


def write_index(reference_path: PathLike, out: Path, options: Options) -> Index:
    if not is_index(out):
        raise UsageError(f"An index is a file whose name ends in .json; got {out}.")
    if os.path.lexists(out) and not is_replaceable(out):
        raise UsageError(
            f"{out} exists and is no index, so it is not overwritten. Remove it, or choose another name."
        )
    with suggesting_a_dataset(reference_path, options.reading):
        reference = reference_at(reference_path, options)
        reading, _ = with_labels_settled(reference, options.reading)
        phases = chosen_phases(reference.phases, options.cases)
        known = {case.patient: reference.patients[case.patient] for case in reference.cases}
        wanted = wanted_patients(known, options.cases)
        reference = with_phases_settled(reference, wanted, phases, reading, None, in_series=wanted)
    # Whole files are read: only a checksum shows that a header is sound, and `score` must take them too.
    cases = [case for case in reference.cases if case.patient in wanted and case.phase in phases]
    plan = Plan(list(tasks_for(reference, cases).values()), {}, [], [], reference, reading, {}, phases)
    truths = pipeline.examine(plan, Examiner(reading, nothing), jobs=None).truths
    headers = {case: truth.header for case, truth in truths.items()}
    patients = {case.patient: reference.patients[case.patient] for case in headers}
    index = Index(patients, headers, tuple(view for view in reference.views if view not in VIEWS))
    write_file(out, index_bytes(index))
    return index
