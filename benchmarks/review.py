"""How well the order of review finds errors, and how often drift is a false alarm."""

import tempfile
from pathlib import Path

import numpy as np

import acdc_score
from acdc_score.core.keys import RunKey
from acdc_score.core.measures import MeasureValue
from acdc_score.core.patients import Patient, Patients
from acdc_score.stats.drift import paired_changes, unpaired_changes
from acdc_score.store.opening import open_saved
from acdc_score.store.saved import Saved
from acdc_score.structs import replace
from acdc_score.summary.gates.trend import changes_in

_TRIALS = 1000


def print_review(data: Path) -> None:
    runs, reference = sorted(data.glob("runs/unet-*")), data / "acdc/testing"
    jobs = [(run, reference, {}) for run in runs]
    jobs += [(data / "third-party/modelmix", data / "acdc/training", {"subset": True}), (runs, reference, {})]
    for run, truth, options in jobs:
        quality = acdc_score.score(run, truth, analyze=True, **options).tables["review_quality"]
        print(quality.round(3).to_string(index=False, header=False), flush=True)


def print_false_alarms(data: Path) -> None:
    """Unpaired: two draws from one cohort. Paired: each patient's two runs change places at random."""
    tables = [acdc_score.measure(data / "runs" / name).measures for name in ("unet-final", "unet-mid")]
    first, second = (table.select_dtypes("number").to_numpy() for table in tables)
    generator, alarms = np.random.default_rng(0), []
    for seed in range(_TRIALS):
        is_first = generator.random((len(first), 1)) < 0.5
        paired = paired_changes(
            np.where(is_first, first, second), np.where(is_first, second, first), 0.04, seed
        )
        unpaired = unpaired_changes(generator.choice(first, 30), generator.choice(first, 100), 0.04, seed)
        alarms.append([paired.moved.any(), unpaired.moved.any()])
    print("False alarms of drift in %, paired and unpaired:", (100 * np.mean(alarms, axis=0)).round(1))


def print_trend_alarms(data: Path) -> None:
    """Twelve months, each drawn anew from one run's patients, with their measures and faults."""
    with tempfile.TemporaryDirectory() as folder:
        acdc_score.measure(data / "runs/unet-final").save(folder)
        saved = open_saved(Path(folder), "measure")
    (run,), generator = saved.runs, np.random.default_rng(0)

    def month(number: int, n_patients: int, ef_shift: float) -> Saved:
        patients = Patients.of(Patient(f"m{number}p{at}") for at in range(n_patients))
        drawn = {scan: run.scans[generator.integers(len(run.scans))] for scan in patients}
        measures = {
            name: {new: values[old] for new, old in drawn.items()} for name, values in run.measures.items()
        }
        measures["lv_ef"] = {
            scan: MeasureValue.of(ef.number + ef_shift) for scan, ef in measures["lv_ef"].items()
        }
        review = {new: run.review[old] for new, old in drawn.items()}
        runs = [replace(run, key=RunKey(str(number)), scans=list(drawn), measures=measures, review=review)]
        return saved._replace(runs=runs, reference=replace(saved.reference, patients=patients))

    for n_patients, last_shift, n_trials in ((20, 0, 600), (60, 0, 1500), (60, 15, 100)):
        years = (
            [month(at, n_patients, last_shift * (at == 11)) for at in range(12)] for _ in range(n_trials)
        )
        alarms = [any(row.moved for row in changes_in(year, seed)) for seed, year in enumerate(years)]
        print(
            f"{n_patients} a month, EF {last_shift:+} in the last: alarms in {np.mean(alarms):.1%} of years",
            flush=True,
        )
