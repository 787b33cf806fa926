"""A damaged study gives its true measures or a finding in their place. An honest one gives no error."""

import itertools
import math
import os
import shutil
import zlib
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from conformance.cohort import AFFECTED, COHORTS, SPACING_MM, measures_of
from conformance.damages import OF_FILES, OF_MAPS
from conformance.forms import AFFINE, FORMS
from helpers import LV, MYO, RV

import acdc_score

N_SEEDS = int(os.environ.get("ACDC_SCORE_FAULT_SEEDS", 1))
TRUE = measures_of(COHORTS["reference"])
DAMAGED = [(name, form) for name, (_, forms) in (OF_MAPS | OF_FILES).items() for form in forms]


def true_maps():
    return {case: heart.labels() for case, heart in COHORTS["reference"].items()}


def measured_as(role, saved, path, **options):
    """The results, and the measures that they give of the cohort at `path`."""
    options["resamples"] = 10
    if role == "alone":
        results, column = acdc_score.measure(path, spacing=options.get("spacing")), "value"
    else:
        results, column = acdc_score.score(saved("run", "table"), path, **options), "reference"
    rows = results.patients.dropna(subset=column)
    return results, dict(
        zip(zip(rows.patient.str[:10], rows.measure, strict=True), rows[column], strict=True)
    )


@pytest.mark.parametrize("seed", range(N_SEEDS))
@pytest.mark.parametrize(("damage", "form"), DAMAGED)
def test_a_damaged_study(saved, damage, form, seed):
    random, folder = np.random.default_rng([seed, zlib.crc32(f"{damage} {form}".encode())]), Path("cohort")
    if damage in OF_MAPS:
        folder.mkdir()
        OF_MAPS[damage][0](maps := true_maps(), random)
        FORMS[form].write(folder, maps)
    else:
        whole = saved("reference", form)
        OF_FILES[damage][0](shutil.copytree(whole if whole.is_dir() else whole.parent, folder), random)
    options = {} if FORMS[form].has_spacing else {"spacing": SPACING_MM}
    for role in ("alone", "reference"):
        try:
            results, given = measured_as(role, saved, folder / FORMS[form].file, **options)
        except acdc_score.UnusableReferenceError:
            continue
        assert given == pytest.approx({place: TRUE[place] for place in given}, rel=1e-6), role
        assert {subject for subject, _ in TRUE.keys() - given.keys()} <= {AFFECTED} or len(
            results.findings
        ), role
        is_noted = any("There is no" in note for note in results.notes)
        has_vanished = damage == "file_lost" and (role == "reference" or form == "cines")  # without a trace
        assert given.keys() == TRUE.keys() or len(results.findings) or is_noted or has_vanished, role


def turned(labels, affine, random):
    orientation = np.c_[random.permutation(3), random.choice([-1, 1], 3)]
    image = nib.Nifti1Image(labels, affine).as_reoriented(orientation)
    return np.asarray(image.dataobj), image.affine


def cropped(labels, affine, random):
    ends = [(at.min() - random.integers(2), at.max() + 1 + random.integers(2)) for at in np.nonzero(labels)]
    ends[:2] = [(low - 1, high + 1) for low, high in ends[:2]]
    image = nib.Nifti1Image(labels, affine).slicer[tuple(itertools.starmap(slice, ends))]
    return np.asarray(image.dataobj), image.affine


def thin_slices(labels, affine, _random):
    return labels.repeat(4, axis=2), affine @ np.diag([1, 1, 1 / 4, 1])


@pytest.mark.parametrize("seed", range(24 * N_SEEDS))
@pytest.mark.parametrize("role", ["alone", "reference"])
def test_an_honest_study(role, seed):
    random = np.random.default_rng(seed)
    scale = random.choice([0.07, 0.15, 0.35, 1, 1.4, 1.8])  # from a mouse to a giant
    lacking = [(), (), (RV,), (MYO,), (RV, MYO)][random.integers(5)]
    changes = [change for change in (thin_slices, cropped, turned) if random.random() < 0.6]
    Path("cohort").mkdir()
    for (subject, phase), labels in true_maps().items():
        labels, affine = labels * ~np.isin(labels, lacking), AFFINE @ np.diag([scale] * 3 + [1])
        for at, change in enumerate(changes):
            labels, affine = change(labels, affine, np.random.default_rng([seed, at]))
        nib.save(nib.Nifti1Image(labels, affine), f"cohort/{subject}_{phase}.nii.gz")
    results = (
        acdc_score.measure("cohort")
        if role == "alone"
        else acdc_score.score("cohort", "cohort", resamples=10)
    )
    assert set(results.findings.code) <= {"empty-structure", "equals-reference"}
    rows = results.patients.dropna(subset="value")
    given = dict(zip(zip(rows.patient, rows.measure, strict=True), rows.value, strict=True))
    present = tuple(name for name, value in (("lv", LV), ("rv", RV), ("myo", MYO)) if value not in lacking)
    expected = {
        (subject, name): value * (1 if name.endswith("_ef") else math.pow(scale, 3))
        for (subject, name), value in TRUE.items()
        if name.startswith(present)
    }
    assert given == pytest.approx(expected, rel=1e-5)
