"""`pack`: a run in the challenge's own form, with the reference's label values and headers."""

import os
from functools import partial
from pathlib import Path

from acdc_score import pipeline
from acdc_score.commands.check import Verdict, submitted_view
from acdc_score.core.findings import in_order, passes
from acdc_score.core.labels import Labels
from acdc_score.datasets.presets import PRESETS
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.images.nifti_writing import nifti_bytes
from acdc_score.formats.sources import is_zip
from acdc_score.loading.label_values import to_label_values
from acdc_score.loading.study import Case
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike, existing, given_paths, open_submissions, require_label_maps
from acdc_score.pairing.names import submitted_name
from acdc_score.parallel import Progress
from acdc_score.pipeline.examining import Examiner
from acdc_score.pipeline.workplace import Workplace
from acdc_score.store.outputs import write_packed


def pack_submission(
    submission: PathLike,
    reference_path: PathLike,
    out: Path,
    options: Options,
    progress: Progress | None = None,
) -> Verdict:
    """Writes nothing unless the verdict is ok."""
    _require_free(out, [given_paths(submission)[0].path, existing(reference_path)])
    if options.reading.dataset.names.submitted_view is None:
        raise _no_form(f"--dataset {options.reading.dataset.name}")
    require_label_maps(sources := open_submissions(submission), "pack")
    plan = pipeline.discover(sources, reference_path, options)
    if (view := submitted_view(plan.dataset)) is None:
        raise _no_form("A data set with other structures, unions of values or no phases")
    examiner = Examiner(plan.reading, partial(_packed, plan.reading.reference_labels))
    resolution = pipeline.examine(plan, examiner, Workplace(options.work.jobs, progress))
    findings = in_order(resolution.findings, options.reading.ignore)
    if is_ok := passes(findings, options.gates.strict):
        packed = (item for run in sources for item in resolution.products_of(run).items())
        write_packed(
            out,
            {submitted_name(resolution.patients[key.scan], key.phase, view): data for key, data in packed},
        )
    return Verdict(is_ok, plan.n_predictions, findings, resolution.notes + resolution.on_ignored)


def _no_form(subject: str) -> UsageError:
    forms = " and ".join(name for name, preset in PRESETS.items() if preset.names.submitted_view is not None)
    return UsageError(
        f"{subject} has no submission form, so there is nothing to pack. pack writes those of {forms}."
    )


def _require_free(out: Path, inputs: list[Path]) -> None:
    for path in inputs:
        if Path(os.path.realpath(out)).is_relative_to(os.path.realpath(path)):
            raise UsageError(
                f"{out} is or lies inside {path}, and pack never touches its input. Choose another -o."
            )
    if os.path.lexists(out) and (is_zip(out) or not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} exists, and pack overwrites nothing. Remove it, or choose another -o.")


def _packed(labels: Labels, case: Case) -> bytes:
    """Nothing for a case that is missing or invalid, which has an error."""
    header = case.reference_map.header
    if not (header and header.nifti_fields):
        raise UnusableReferenceError(
            f"The reference has no image or label map of {case.patient.case_name(case.key.phase)} with a "
            "header, so there is no header to pack it with."
        )
    return nifti_bytes(to_label_values(case.prediction, labels), header) if case.prediction else b""
