"""The paragraph's first half: who was scored, by which metrics, and how failures counted."""

from collections.abc import Iterable, Iterator
from typing import Any

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import LV, MYO, RV
from acdc_score.core.measures import MYOCARDIUM_G_PER_ML
from acdc_score.core.metrics import HIGHER, METRICS, GeometricMean
from acdc_score.core.patients import ACDC_GROUPS
from acdc_score.core.text import count_of, listed, size_text
from acdc_score.datasets.acdc import ACDC
from acdc_score.pairing.names import is_acdc_patient
from acdc_score.report.cells import n_failed_in
from acdc_score.report.overlap import on_overlap
from acdc_score.report.tables.leaderboard import simpson_note
from acdc_score.report.titles import in_cohort
from acdc_score.results.outcome import Cohort, Outcome

_N_ACDC_PATIENTS = 150
_STRUCTURES = {LV: "left ventricle (LV)", RV: "right ventricle (RV)", MYO: "myocardium (MYO)"}
_PHASES = {"ED": "end-diastole", "ES": "end-systole"}
_POOLED = "the surface distances of both directions, pooled"
DEFINITIONS = {
    "dice": "the Dice coefficient (twice the shared volume over the sum of both volumes)",
    "jaccard": "the Jaccard index (the shared volume over that of the union)",
    "sensitivity": "sensitivity (the share of the reference's voxels that were predicted)",
    "specificity": "specificity (the share of the image's other voxels that were not predicted)",
    "precision": "precision (the share of the predicted voxels that lie in the reference)",
    "hd_mm": "the Hausdorff distance (HD, the largest surface distance in either direction, in mm)",
    "hd95_mm": f"HD95 (the 95th percentile of {_POOLED}, in mm)",
    "hd95_voxels": f"HD95 in voxels (the 95th percentile of {_POOLED}, ignoring the voxel size)",
    "hd95_max_mm": "HD95 max (the larger of the two directions' 95th percentiles of surface distance, in mm)",
    "assd_mm": f"the average symmetric surface distance (ASSD, the mean of {_POOLED}, in mm)",
    "masd_mm": "the mean average surface distance (MASD, the mean of the two directions' means, in mm)",
    "asd_voxels": "the average surface distance (ASD, from the prediction to the reference, in voxels)",
    "nsd": (
        f"the normalised surface distance (NSD, the share of {_POOLED}, that are within {{tolerance:g}} mm)"
    ),
    "hd_mesh_mm": "the mesh Hausdorff distance (the largest distance between marching-cubes surfaces, in mm)",
    "volume_ml": "the predicted volume (the number of voxels times their size, in ml)",
    "reference_volume_ml": "the reference's volume (the number of voxels times their size, in ml)",
    "ece": "the expected calibration error (the gap between probability and frequency in 20 equal bins, "
    "weighted by their voxels)",
    "ace": "the average calibration error (the mean gap between probability and frequency in those of 20 "
    "equal bins that hold a voxel)",
    "brier": "the Brier score (the mean squared error of the voxels' probabilities)",
    "nll": "the negative log-likelihood (the mean over the voxels)",
}
_BIAS = (
    "Bias was the mean of reference minus prediction, with limits of agreement at 1.96 standard deviations."
)
_KEPT = {"heart": "all structures together", "structure": "each structure"}
_RESAMPLED = {"extent": "matching their extents", "world": "their position in space", "center": "centring"}
_DOUBTS = {
    "looks-flipped": "flipped or transposed axes",
    "labels-look-swapped": "swapped label values",
    "phases-look-swapped": "exchanged phases",
}


def is_of_acdc(outcome: Outcome) -> bool:
    """Whether the patients have the names and the diagnoses of ACDC's, or are just its test set."""
    if any(run.reading.get("dataset", ACDC.name) != ACDC.name for run in outcome.runs.values()):
        return False
    published = ACDC.published and ACDC.published.cases == set(outcome.reference.cases)
    return bool(published) or all(
        is_acdc_patient(scan)
        and int(scan.subject.removeprefix("patient")) <= _N_ACDC_PATIENTS
        and patient.group in ACDC_GROUPS
        for scan, patient in outcome.patients.items()
    )


def on_patients(outcome: Outcome) -> Iterator[str]:
    """Who was scored and who was left out, and whether a model had seen them."""
    for cohort in (*outcome.cohorts, *outcome.tabled):
        people = f" ({cohort.n_people} people)" if 1 < cohort.n_people < cohort.n_patients else ""
        phases = [_PHASES[phase] for phase in cohort.phases if phase in _PHASES]
        when = f" at {listed(phases)} ({count_of(cohort.n_cases, 'case')})" if phases else ""
        structures = listed([_STRUCTURES.get(name, name) for name in cohort.structures] or ["heart"])
        which = (
            f" for {listed(unique(name.name for name in cohort.entrants))}"
            if in_cohort(outcome, cohort)
            else ""
        )
        view = f" in the view {cohort.view}" if cohort.view else ""
        what = "We scored the" if cohort.has_maps else "We compared the volumes of the"
        size = count_of(cohort.n_patients, "patient")
        yield (
            f"{what} {structures} of {size}{people}{view}{when}{which}, under the signature "
            f"{cohort.signature}."
        )
        if cohort.unlabelled:
            yield f"The reference does not label the {listed(cohort.unlabelled)}, which was not scored{view}."
    n_scored, n_offered = len({scan.subject for scan in outcome.patients}), outcome.n_patients_offered
    if n_offered > n_scored:
        why = ", as only those that every run had were taken" if outcome.settings["common"] else ""
        yield (
            f"Of the reference's {n_offered} patients, {n_offered - n_scored} {_were(n_offered - n_scored)} "
            f"excluded{why}."
        )
    elif n_offered and all(cohort.n_patients == n_offered for cohort in outcome.cohorts):
        yield "No patient of the reference was excluded."
    if unscored := unique(run.name for run in outcome.runs.values() if not run.scans):
        yield f"No case of {listed(unscored)} could be scored."
    yield from on_overlap(outcome)


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


def on_processing(outcome: Outcome) -> Iterator[str]:
    """All that was done to the predictions before they were scored."""
    runs = outcome.manifest["runs"]

    def by_value(values: Iterable[object]) -> Iterator[tuple[Any, str]]:
        of_runs = dict(zip(runs, values, strict=True))
        for value, names in group_by(filter(of_runs.get, runs), of_runs.get).items():
            yield value, "" if len(names) == len(runs) else f" of {listed(names)}"

    def read_with(option: str) -> Iterator[tuple[Any, str]]:
        values = (run["reading"].get(option) for run in runs.values())
        return by_value(tuple(value) if isinstance(value, list) else value for value in values)

    for spacing, _ in read_with("spacing"):
        yield f"The voxel size was taken to be {size_text(spacing)} mm."
    for mode, whose in read_with("resample"):
        yield (
            f"Predictions{whose} that lay on another grid were fitted to the reference's by "
            f"{_RESAMPLED[mode]}."
        )
    for codes, whose in by_value(tuple(run["repaired"]) for run in runs.values()):
        faults = listed(_DOUBTS.get(code, code) for code in codes)
        yield (
            f"Predictions{whose} with {faults} were repaired before scoring, by comparison with "
            "the reference."
        )
    for codes, whose in by_value(tuple(run["ignored"]) for run in runs.values()):
        doubts = listed(_DOUBTS.get(code, code.replace("-", " ")) for code in codes)
        yield f"The input{whose} was scored as it lay, although a check suspected {doubts}."
    kept = list(read_with("keep_largest"))
    for piece, whose in kept:
        yield (
            f"In each prediction{whose}, only the largest 26-connected component of {_KEPT[piece]} was kept."
        )
    if outcome.cohorts and not (kept or any(run["repaired"] for run in runs.values())):
        yield "The evaluation applied no post-processing."


def on_metrics(outcome: Outcome) -> Iterator[str]:
    """The definition of each metric that is shown, and what failed and absent structures scored."""
    metrics, tolerance_mm = (
        unique((*outcome.ranked_metrics, *outcome.display.also)),
        outcome.settings["nsd_tolerance_mm"],
    )
    defined = (
        DEFINITIONS.get(name, METRICS[name].heading).format(tolerance=tolerance_mm) for name in metrics
    )
    n_flat = sum(not case.is_stack for case in outcome.reference.cases.values())
    space = (
        "3D"
        if not n_flat
        else "2D"
        if n_flat == len(outcome.reference.cases)
        else "3D, or in 2D for a single slice"
    )
    yield f"For each case and structure we computed, in {space}, {listed(defined)}."
    distances = [name for name in metrics if METRICS[name].unit in ("mm", "voxels")]
    if {*distances, *{"nsd"} & {*metrics}} - {"hd_mesh_mm"}:
        yield (
            "A surface distance runs from the centre of a boundary voxel to the nearest one of the "
            "other surface."
        )
    overlaps = [METRICS[name] for name in metrics if METRICS[name].better == HIGHER]
    zeros = [metric.title for metric in overlaps if not metric.computes_one_empty]
    worst = [f"a {listed(zeros)} of 0"] if zeros else []
    worst += ["the image's diagonal as its distance"] if distances else []
    yield (
        "A structure that was missed or invented, or whose file was missing or unusable, counted as a failure"
        + (f", scored {listed(worst)}" if worst else "")
        + " and stayed in every mean."
    )
    for cohort in (cohort for cohort in outcome.cohorts if cohort.structures):
        yield from _on_counts(outcome, cohort)


def _on_counts(outcome: Outcome, cohort: Cohort) -> Iterator[str]:
    n_rows, failed, absent = cohort.n_cases * len(cohort.structures), {}, {}
    for name, runs in cohort.entrants.items():
        whose = f"of {n_rows * len(runs)} structures for {name.name}"
        whose += f" over its {len(runs)} runs" if runs[1:] else ""
        failed[whose] = n_failed_in(outcome, runs, GeometricMean("dice"))
        absent[whose] = sum(outcome.means[(run, *GeometricMean("dice"))].n_absent for run in runs)
    where = f" in the view {cohort.view}" if cohort.view else ""
    if any(failed.values()):
        yield f"Failures{where} were {listed(f'{n} {whose}' for whose, n in failed.items() if n)}."
    elif not any(row.n_failed for row in outcome.means.values()):
        yield "No structure failed."
    if any(absent.values()):
        counts = listed(f"{n} {whose}" for whose, n in absent.items() if n)
        yield f"A structure that both maps lacked{where} was left out of the means ({counts})."
        if len(cohort.runs) > 1:
            yield "In ranks and tests it counted as perfect if another run had invented it."
    elif not any(row.n_absent for row in outcome.means.values()):
        yield "No structure was absent from both the prediction and the reference."


def on_clinical_measures(outcome: Outcome, shows_all: bool) -> Iterator[str]:
    """How the clinical measures were taken, and who has none. Unless it `shows_all`, just the ranked ones."""
    rows = [row for row in outcome.agreement.values() if shows_all or row.measure in outcome.ranked_by]
    measures = outcome.dataset.measures
    cohorts = (*outcome.cohorts, *outcome.tabled)
    if rules := simpson_note(
        sum(each.n_biplane for each in cohorts), sum(each.n_single_plane for each in cohorts)
    ):
        yield from rules
    if outcome.cohorts and any(
        case.is_stack and case.has_volumes for case in outcome.reference.cases.values()
    ):
        yield "The volumes of a stack of slices were its voxel counts times the voxel size."
    if any(measures[row.measure].is_ejection_fraction for row in rows):
        yield "An ejection fraction was the stroke volume over the end-diastolic volume."
    if any(row.measure == "myo_mass" for row in rows):
        yield f"Myocardial mass took a density of {MYOCARDIUM_G_PER_ML} g/ml."
    yield "The mean absolute error (MAE) was that between prediction and reference, over the patients."
    if shows_all:
        yield _BIAS
    if any(row.n_failed for row in rows):
        yield (
            "In these figures a missed structure counted as 0 ml, and a patient without a usable file "
            "was left out."
        )
    main = outcome.dataset.main_measures()
    if any(
        row.n + row.n_failed < outcome.cohort_of(row.run).n_patients for row in rows if row.measure in main
    ):
        yield "A measure was left out for the patients whose reference could not give it."
