"""Builders of inputs, and readers of results, that do not go through the code under test."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
from packaging.version import Version

import acdc_score

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
GOOD, POOR, BROKEN, REFERENCE = (FIXTURES / name for name in ("good", "poor", "broken", "reference"))
COMMAND = [sys.executable, "-m", "acdc_score"]

RV, MYO, LV = 1, 2, 3
LABELS = {"LV": LV, "RV": RV, "MYO": MYO}
SPACING = (1.5, 1.5, 10.0)
ACDC_AFFINE = np.diag([-1.0, -1.0, 1.0, 1.0])
# From 3.1 pandas reads every float exactly, and warns of this option.
EXACT_FLOATS = {"float_precision": "round_trip"} if Version(pd.__version__) < Version("3.1") else {}


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def said(self):
        """Both streams, with their line breaks undone."""
        return " ".join((self.out + self.err).split())


def in_process_of_its_own(*arguments, command=COMMAND, **options):
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
    return Ended(done.returncode, done.stdout, done.stderr)


def peak_mib(*arguments):
    """Of the command, on Linux. It must succeed."""
    code = (
        "import atexit, acdc_score.__main__ as m; atexit.register(lambda: print(open(%r).read())); m.main()"
    )
    ended = in_process_of_its_own("-c", code % "/proc/self/status", *arguments, command=[sys.executable])
    assert ended.status == 0, ended.err
    return int(re.search(r"VmHWM:\s*(\d+)", ended.out)[1]) / 1024


def box():
    labels = np.zeros((32, 32, 8), np.uint8)
    labels[8:18, 8:18, 1:4] = LV
    return labels


def stray():
    labels = box()
    labels[10:14, 10:14, 6] = LV
    return labels


def lopsided():
    """All three structures, on a grid that no flip or transpose maps onto itself."""
    labels = np.zeros((30, 26, 7), np.uint8)
    labels[2:8, 3:13, 1:3] = RV
    labels[8:18, 3:13, 1:4] = MYO
    labels[10:16, 5:11, 1:4] = LV
    return labels


def save(path, labels, spacing=SPACING, affine=ACDC_AFFINE, kind=nib.Nifti1Image):
    image = kind(labels, affine, dtype=labels.dtype)
    image.header["pixdim"][1:4] = spacing
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)
    return Path(path)


def load(path):
    return np.asarray(nib.load(path).dataobj)


def rewrite(path, change):
    image = nib.load(path)
    save(path, change(load(path)), image.header.get_zooms(), image.affine)


def score_one(prediction, truth, spacing=SPACING, **options):
    """Scores patient001's ED. An array that is None has been saved already."""
    for folder, labels in (("run", prediction), ("truth", truth)):
        if labels is not None:
            save(f"{folder}/patient001_ED.nii.gz", labels, spacing)
    stated = {"spacing": spacing} if tuple(spacing[:2]) == (1, 1) else {}  # or the header counts as lost
    return acdc_score.score("run", "truth", **stated, **options)


def lv_of(results):
    return results.cases.query("structure == 'LV'").iloc[0]


def codes(results):
    return set(results.findings.code)


def message(results, code):
    return results.findings[results.findings.code == code].message.iloc[0]


def table(name, folder="acdc-results"):
    return pd.read_csv(Path(folder, f"{name}.csv"), **EXACT_FLOATS)


def contents(folder, with_kept_work=False):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    wanted = (path for path in files if with_kept_work or not path.name.startswith(".acdc-work"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in wanted}


def same_scores(first, second):
    pd.testing.assert_frame_equal(
        *(each.cases.drop(columns="run") for each in (first, second)), check_exact=True
    )


def heart(size=0, shape=(30, 26, 7), lv=LV, myo=MYO, rv=RV):
    """An LV inside a myocardium, and an RV beside it. `size` widens the LV."""
    labels = np.zeros(shape, np.min_scalar_type(max(lv, myo, rv)))
    labels[2:8, 3:13, 1:3] = rv
    labels[8 : 20 + size, 3:15, 1:5] = myo
    labels[11 : 16 + size, 6:12, 1:5] = lv
    return labels


def moved(labels):
    return np.roll(labels, (2, 1), axis=(0, 1))


def assert_as_medpy(results, prediction, truth, values, spacing=SPACING, **where):
    """`values` holds each structure's label values, and `where` picks the case. No spacing means voxels."""
    from medpy.metric import binary

    rows = results.cases
    for column, wanted in where.items():
        rows = rows[rows[column] == wanted]
    assert list(rows.structure) == list(values)
    for (_, row), members in zip(rows.iterrows(), values.values(), strict=True):
        masks = np.isin(prediction, members), np.isin(truth, members)
        if not masks[0].any() and not masks[1].any():
            assert row.status == "absent"
            assert np.isnan(row.dice)
        elif spacing is None:
            np.testing.assert_allclose([row.dice, row.hd95_voxels], [binary.dc(*masks), binary.hd95(*masks)])
            assert row[["hd_mm", "hd95_mm", "assd_mm", "nsd", "volume_ml"]].isna().all()
        else:
            expected = [
                binary.dc(*masks),
                *(f(*masks, spacing) for f in (binary.hd, binary.hd95, binary.assd)),
            ]
            np.testing.assert_allclose([row.dice, row.hd_mm, row.hd95_mm, row.assd_mm], expected, rtol=1e-6)


def save_h5(path, **arrays):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip")


def save_segments(path, layers, segments, corner=(0, 0, 0)):
    layers = np.array(layers, np.uint8)
    lines = [
        *("NRRD0004", "type: unsigned char", "dimension: 4", "space: left-posterior-superior"),
        "sizes: " + " ".join(map(str, layers.shape)),
        "space directions: none (1.5,0,0) (0,1.5,0) (0,0,10)",
        *("kinds: list domain domain domain", "encoding: raw"),
        "space origin: ({},{},{})".format(*np.multiply(corner, SPACING)),
    ]
    for at, (name, value, layer) in enumerate(segments):
        lines += [
            f"Segment{at}_Name:={name}",
            f"Segment{at}_LabelValue:={value}",
            f"Segment{at}_Layer:={layer}",
        ]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(("\n".join(lines) + "\n\n").encode() + layers.tobytes("F"))


def rewrite_all(folder, change):
    for path in Path(folder).rglob("*.nii.gz"):
        if path.name.endswith(("_ED.nii.gz", "_ES.nii.gz", "_gt.nii.gz")):
            rewrite(path, change)


def fixture_cases(run=GOOD):
    """Each case's name, prediction, truth and voxel size."""
    for path, true in zip(sorted(run.iterdir()), sorted(REFERENCE.glob("*/*_gt.*")), strict=True):
        yield path.name[:13], load(path), load(true), tuple(map(float, nib.load(true).header.get_zooms()))


def statuses(results):
    return set(results.cases.status)


SVG = "{http://www.w3.org/2000/svg}"


def paint_of(element):
    return dict(re.findall(r"([a-z-]+): ([^;]+)", element.get("style", "")))


def outlines_of(path):
    """The corners of each part of an SVG path of straight lines."""
    return [
        np.array(re.findall(r"[-\d.]+", part), float).reshape(-1, 2) for part in path.get("d").split("M")[1:]
    ]


def compiled(tables):
    """What pdfLaTeX complains of, in one column and in two."""
    complaints = []
    for columns in ("onecolumn", "twocolumn"):
        body = "\\clearpage\n".join(tables)
        Path("paper.tex").write_text(
            f"\\documentclass[{columns}]{{article}}\\begin{{document}}\n{body}\\end{{document}}", "utf-8"
        )
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-2000:]
        complaints += re.findall(r"Overfull.*|.*too large.*", done.stdout)
    return complaints
