"""Times acdc-score beside its peers. Usage: python benchmarks/run.py [PART...]

ACDC_SCORE_DATA names a folder with acdc/testing and runs/unet-*. docs/performance.md has the method.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import error_rates
import inputs
from basal_slice import print_basal_slice
from biobanks import print_cost_of_client, print_cpu_per_cine, two_workers
from functions import print_speedups
from in_memory import print_times_per_case
from leak import print_leak
from measuring import Job, side_by_side
from review import print_false_alarms, print_review, print_trend_alarms
from tolerances import print_tolerances

DATA = Path(os.environ.get("ACDC_SCORE_DATA", ""))
RUN, REFERENCE = DATA / "runs/unet-final-cleaned", DATA / "acdc/testing"
UKBB = DATA / "layouts/ukbb/2"
ROOT = Path(__file__).resolve().parents[1]
COMMAND = Path(sys.executable).with_name("acdc-score")


def peer(name: str, *paths: Path, repeats: int = 1) -> Job:
    return Job(
        [sys.executable, Path(__file__).parent / f"peers/{name}_loop.py", *paths], repeats, repeats > 1
    )


def score(scratch: Path, *arguments: object, repeats: int = 5) -> Job:
    """Always into a fresh folder, so that no work is used again."""
    out = scratch / "results"
    return Job(
        [COMMAND, *arguments, "-o", out], repeats, prepare=partial(shutil.rmtree, out, ignore_errors=True)
    )


def report(jobs: Mapping[str, Job]) -> None:
    """Ratios are to the first job."""
    costs = side_by_side(jobs)
    base_seconds = next(iter(costs.values())).seconds
    for name, (seconds, mib) in costs.items():
        memory = f"{mib:6.0f} MiB" if mib else ""
        print(f"{name:38}{seconds:8.2f} s{seconds / base_seconds:9.3f} x{memory}", flush=True)


def one(scratch: Path) -> None:
    report(
        {
            "mikan-rs": peer("mikan", RUN, REFERENCE, repeats=21),
            "acdc-score": score(scratch, RUN, REFERENCE, repeats=21),
            "MedPy": peer("medpy", RUN, REFERENCE),
        }
    )


def scorer(_: Path) -> None:
    print_times_per_case(RUN, REFERENCE)


def cine(scratch: Path) -> None:
    run, reference = inputs.cine_series(RUN, REFERENCE, scratch)
    report({"100 references in 4D": score(scratch, run, reference, "--dataset=mnms", repeats=1)})


def dicom(scratch: Path) -> None:
    run, reference = inputs.as_seg(RUN, REFERENCE, scratch)
    report(
        {
            "plain run": score(scratch, RUN, REFERENCE),
            "the run as SEG": score(scratch, run, REFERENCE, repeats=3),
            "both sides as SEG": score(scratch, run, reference, repeats=3),
        }
    )


def batch(scratch: Path) -> None:
    runs = inputs.copies([RUN], 200, scratch)
    report(
        {
            "mikan-rs, 20 runs": peer("mikan", *runs[:20], REFERENCE),
            "acdc-score, 20 runs": score(scratch, *runs[:20], REFERENCE, repeats=3),
            "acdc-score, 200 runs": score(scratch, *runs, REFERENCE, repeats=1),
        }
    )


def mixed(scratch: Path) -> None:
    runs = inputs.copies(sorted(DATA.glob("runs/unet-*")), 20, scratch)
    report(
        {
            "mikan-rs, 20 runs of mixed quality": peer("mikan", *runs, REFERENCE),
            "acdc-score": score(scratch, *runs, REFERENCE, repeats=3),
            "acdc-score --report": score(scratch / "page", *runs, REFERENCE, "--report", repeats=1),
        }
    )
    print(f"report.html has {(scratch / 'page/results/report.html').stat().st_size / 1e6:.1f} MB")


def options(scratch: Path) -> None:
    subprocess.run(
        [COMMAND, "index", REFERENCE, "-o", scratch / "index.json"], check=True, capture_output=True
    )
    flags = ("--measures=wall", "--analyze", "--report", "--also=hd_mesh_mm")
    report(
        {
            "plain run": score(scratch, RUN, REFERENCE),
            "check with an index": Job([COMMAND, "check", RUN, scratch / "index.json", "--strict"]),
            **{flag: score(scratch, RUN, REFERENCE, flag, repeats=3) for flag in flags},
        }
    )


def page(scratch: Path) -> None:
    runs = sorted(DATA.glob("runs/unet-*"))
    report({"--report on four runs": score(scratch, *runs, REFERENCE, "--report", repeats=1)})
    print(f"report.html has {(scratch / 'results/report.html').stat().st_size / 1e6:.1f} MB")


def growth(scratch: Path) -> None:
    def pair(name: str, change: inputs.Change, run_change: inputs.Change) -> list[Path]:
        return [
            inputs.changed(RUN, "*.nii.gz", run_change, scratch / name / "run"),
            inputs.changed(REFERENCE, "*_gt.nii.gz", change, scratch / name / "reference"),
        ]

    many = [inputs.more_patients(path, 10, scratch / path.name) for path in (RUN, REFERENCE)]
    large = pair("large", inputs.ten_times_the_voxels, inputs.ten_times_the_voxels)
    report(
        {
            "100 cases": score(scratch, RUN, REFERENCE),
            "ten times the cases": score(scratch, *many, repeats=3),
            "ten times the voxels": score(scratch, *large, repeats=3),
            "pure noise": score(scratch, *pair("noise", lambda labels: labels, inputs.noise), repeats=1),
        }
    )


def noise(scratch: Path) -> None:
    any_size = "--ignore=suspect-reference-spacing"  # the largest balls are no heart's size
    jobs = {
        f"noise on {size}^3 voxels": score(
            scratch,
            *inputs.noise_and_balls(size, scratch / str(size)),
            any_size,
            repeats=5 if size < 256 else 1,
        )
        for size in (8, 64, 128, 256, 512)  # the first is all start-up
    }
    report(jobs)


def coverage(_: Path) -> None:
    error_rates.print_coverage(DATA)
    error_rates.print_rejections_of_units()
    error_rates.print_rejections_of_methods(DATA)


def tolerances(_: Path) -> None:
    print_tolerances(DATA)


def review(_: Path) -> None:
    print_review(DATA)
    print_basal_slice(DATA)
    print_false_alarms(DATA)
    print_trend_alarms(DATA)


def cohort(scratch: Path) -> None:
    maps = inputs.more_patients(DATA / "runs/unet-final", 50, scratch / "maps")
    report(
        {
            "plain run": score(scratch, RUN, REFERENCE),
            "measure, 5,000 maps": score(scratch / "m", "measure", maps, repeats=1),
        }
    )


def diagnosis(scratch: Path) -> None:
    small, large = (inputs.diagnoses(count, 16, scratch / str(count)) for count in (706, 7060))
    report(
        {
            "acdc-score, 16 runs of 706 patients": score(scratch, "diagnosis", *small, repeats=3),
            "ten times the patients": score(scratch, "diagnosis", *large, repeats=3),
            "100,000 resamples": score(scratch, "diagnosis", *small, "--resamples=100000", repeats=1),
            "scikit-learn, AUC of one run of 706": peer("sklearn", small[0], small[-1], repeats=3),
        }
    )


def again(scratch: Path) -> None:
    runs = inputs.distinct_copies(sorted(DATA.glob("runs/unet-*")), 21, scratch)
    few, many = (_measure_cines(count, scratch) for count in (200, 500))
    for name, turns, before, now in (
        ("21 mixed runs", 21, (*runs[:20], REFERENCE), (*runs, REFERENCE)),
        ("200 cines", 7, few, few),
        ("500 cines", 7, many, many),
    ):
        kept, out = scratch / name, scratch / "again"
        subprocess.run([COMMAND, *before, "-o", kept], check=True, capture_output=True)
        restore = partial(_replace_folder, out, kept)
        report(
            {
                f"{name}, afresh": score(scratch / "fresh" / name, *now, repeats=turns)._replace(
                    weighs=False
                ),
                "beside the kept work": Job([COMMAND, *now, "-o", out], turns, False, restore),
            }
        )


def _measure_cines(count: int, scratch: Path) -> tuple[object, ...]:
    return "measure", inputs.biobank(UKBB, count, scratch / str(count)), "--dataset=ukbb", "--measures=cine"


def _replace_folder(folder: Path, by: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(by, folder)


def cycles(scratch: Path) -> None:
    print_cpu_per_cine(inputs.biobank(UKBB, 20, scratch))


def cluster(scratch: Path) -> None:
    cines = _measure_cines(500, scratch)
    with two_workers(scratch) as scheduler_file:
        ways = {"-j 2": "-j2", "two Dask workers": f"--scheduler={scheduler_file}"}
        report(
            {
                name: score(scratch, *cines, way, repeats=3)._replace(weighs=False)
                for name, way in ways.items()
            }
        )


def biobank(scratch: Path) -> None:
    print_cost_of_client(inputs.biobank(UKBB, 50_000, scratch / "cines"), 50_000, scratch / "results")


def leak(_: Path) -> None:
    print_leak(RUN, REFERENCE)


def functions(_: Path) -> None:
    print_speedups(RUN, REFERENCE)


PARTS = {
    part.__name__: part
    for part in (
        one,
        leak,
        scorer,
        dicom,
        batch,
        mixed,
        options,
        page,
        growth,
        noise,
        cine,
        coverage,
        tolerances,
        review,
        cohort,
        again,
        cycles,
        cluster,
        biobank,
        diagnosis,
        functions,
    )
}

if __name__ == "__main__":
    if not (RUN.is_dir() and REFERENCE.is_dir()):
        sys.exit("Set ACDC_SCORE_DATA to a folder with acdc/testing and runs/unet-final-cleaned.")
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"The parts are: {', '.join(PARTS)}.")
    # pip compiles the peers as it installs them, but not an editable checkout.
    compileall.compile_dir(ROOT / "acdc_score", quiet=1)
    for part_name in sys.argv[1:] or PARTS:
        print(f"\n{part_name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part_name](Path(folder))
