"""The formats beyond NIfTI, MHA and NRRD: how they are read, their limits, and damage to them."""

import gzip
import io
import os
import shutil
import struct
import tarfile
import tempfile
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import SimpleITK as sitk
from helpers import GOOD, LABELS, REFERENCE, assert_as_medpy, codes, heart, moved, same_scores, save
from PIL import Image

from acdc_score import score
from acdc_score.formats.sources import list_source

PLANE = heart()[:, :, 1]
N_FLIPS = int(os.environ.get("ACDC_SCORE_FUZZ_EXAMPLES", 4000)) // 100


@pytest.fixture(autouse=True)
def truth():
    Path("run").mkdir()
    save("truth/a.nii.gz", heart())
    save("plane/a.nii.gz", PLANE)


def told(truth="truth", run="run"):
    findings = score(run, truth).findings
    return " ".join(findings.code + ": " + findings.message)


@pytest.mark.parametrize(
    "arrange", [np.copy, np.transpose, np.asfortranarray, lambda labels: labels.T[None].astype(">f4")]
)
def test_an_array_takes_the_references_geometry(arrange):
    np.save("run/a.npy", arrange(moved(heart())))
    results = score("run", "truth")
    assert codes(results) == set()
    assert_as_medpy(results, moved(heart()), heart(), LABELS)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_the_shortest_axis_of_a_reference_holds_its_slices(axes):
    np.save("truth.npy", heart().transpose(axes))
    np.save("run.npy", moved(heart()).transpose(axes))
    assert_as_medpy(
        score("run.npy", "truth.npy", spacing=(1, 2, 5)), moved(heart()), heart(), LABELS, (1, 2, 5)
    )


def test_a_palette_png_has_y_as_its_rows():
    square = PLANE[:26]
    save("plane/a.nii.gz", square, (1, 2, 10))
    picture = Image.fromarray(moved(square).T.copy())
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    picture.save("run/a.png")
    assert_as_medpy(score("run", "plane"), moved(square), square, LABELS, (1, 2))
    picture.convert("RGB").save("run/a.png")
    assert "in colour" in told("plane")


def test_previews_and_probabilities_beside_label_maps_are_ignored(good):
    Image.fromarray(PLANE).save(good / "patient901_ED_pred.png")
    np.savez(good / "patient901_ED.npz", probabilities=np.zeros((4, 3, 3)))
    shutil.make_archive(good / "copy", "gztar", GOOD)
    assert score(good, REFERENCE, strict=True).ok


def test_which_array_is_meant():
    np.savez("run/a.npz", one=heart(), two=heart())
    assert "arrays one, two" in told()
    np.savez("run/a.npz", label=heart(), Seg=moved(heart()))
    assert_as_medpy(score("run", "truth"), moved(heart()), heart(), LABELS)


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("write", [np.save, np.savez])
def test_nothing_is_unpickled(write):
    write("run/a", np.array([[Payload()]]))
    assert "pickled" in told()
    assert not Path("unpickled").exists()


def test_no_other_file_is_read():
    heart().T.tofile("outside.raw")
    with h5py.File("run/a.h5", "w") as file:
        file.create_dataset(
            "pred",
            heart().T.shape,
            np.uint8,
            external=[(str(Path("outside.raw").resolve()), 0, heart().size)],
        )
    assert "another file" in told()
    Path("run/a.h5").unlink()
    for name in ("../outside.raw", Path("outside.raw").resolve(), "LIST", "absent.raw"):
        Path("run/a.mhd").write_text(
            f"NDims = 3\nDimSize = 30 26 7\nElementType = MET_UCHAR\nElementDataFile = {name}\n"
        )
        assert "beside it" in told()


def test_an_mhd_without_a_voxel_size_gets_none():
    heart().T.tofile("a.raw")
    Path("a.mhd").write_text(
        "NDims = 3\nDimSize = 30 26 7\nElementType = MET_UCHAR\nElementDataFile = a.raw\n"
    )
    assert_as_medpy(score(save("b.nii", moved(heart())), "a.mhd"), moved(heart()), heart(), LABELS, None)


def test_headers_past_the_limit():
    with Path("run/a.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "|u1", "fortran_order": False, "shape": (9999,) * 3}
        )
    assert told().startswith("too-large")
    with zipfile.ZipFile("run/a.npz", "w") as archive:
        archive.write("run/a.npy", "pred.npy")
    Path("run/a.npy").unlink()
    assert told().startswith("too-large")
    Path("run/a.npz").unlink()
    with h5py.File("run/a.h5", "w") as file:
        file.create_dataset("pred", (9999,) * 3, np.uint8, chunks=True)
    assert told().startswith("too-large")
    Path("run/a.h5").unlink()
    Path("run/a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 99999, 99999))
    assert told().startswith("too-large")


@pytest.mark.parametrize("kind", ["gztar", "tar"])
def test_a_tar_is_a_folder_and_leaves_nothing_behind(kind, monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("scratch").resolve()))
    results = score(shutil.make_archive("good", kind, GOOD), shutil.make_archive("truth", kind, REFERENCE))
    same_scores(results, score(GOOD, REFERENCE))
    assert set(results.cases.run) == {"good"}
    assert list(Path("scratch").iterdir()) == []


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_mhd_and_an_h5_inside_an_archive(kind):
    sitk.WriteImage(sitk.GetImageFromArray(moved(heart()).T), "run/a.mhd")
    Path("other").mkdir()
    with h5py.File("other/a.h5", "w") as file:
        file["x"] = moved(heart())
    for folder in ("run", "other"):
        assert_as_medpy(
            score(shutil.make_archive(folder, kind, ".", folder), "truth"), moved(heart()), heart(), LABELS
        )


def test_a_tar_with_links_odd_paths_or_huge_entries():
    with tarfile.open("run.tar", "w") as archive:
        link = tarfile.TarInfo("a.nii.gz")
        link.type, link.linkname = tarfile.SYMTYPE, str(Path("truth/a.nii.gz").resolve())
        archive.addfile(link)
        archive.add("truth/a.nii.gz", "../escaped.nii.gz")
    assert told(run="run.tar").startswith("no-cases")
    assert not Path("../escaped.nii.gz").exists()
    for kind in (tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME):
        huge = tarfile.TarInfo("a.nii")
        huge.size, huge.type = 1 << 31, kind
        Path("run.tar").write_bytes(huge.tobuf() + bytes(3 << 20))
        assert "too-large" in told(run="run.tar")


def test_the_limit_on_a_tars_headers_is_for_all_those_of_one_entry():
    """Some Pythons read a large header in parts, which must add up as these several headers do."""
    long_name = tarfile.TarInfo("a.nii")
    long_name.size, long_name.type = 1 << 20, tarfile.GNUTYPE_LONGNAME
    header = long_name.tobuf() + b"note.txt".ljust(1 << 20, b"\0")
    with tarfile.open("plain.tar", "w") as archive:
        archive.add("truth/a.nii.gz", "a.nii.gz")
    note, rest = tarfile.TarInfo("note.txt").tobuf(), Path("plain.tar").read_bytes()
    Path("run.tar").write_bytes((header + note) * 3 + rest)
    assert score("run.tar", "truth").cases.dice.eq(1).all()
    Path("run.tar").write_bytes(header * 3 + note + rest)
    assert "too-large" in told(run="run.tar")


@pytest.mark.parametrize("is_global", [False, True])
def test_the_headers_of_a_tar_do_not_add_up_in_memory(is_global):
    with gzip.open("run.tgz", "wb", 1) as archive:
        for at in range(100):
            note, comment = tarfile.TarInfo(f"{at}.txt"), {f"comment{at}": "x" * (1 << 20)}
            if is_global:
                archive.write(tarfile.TarInfo.create_pax_global_header(comment))
            else:
                note.pax_headers = comment
            archive.write(note.tobuf(tarfile.PAX_FORMAT))
        archive.write(bytes(1024))
    tracemalloc.start()
    source = list_source(Path("run.tgz"))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(source.entries) == 100
    assert peak_bytes < 30 << 20


def written(name):
    buffer = io.BytesIO()
    if name.endswith(".png"):
        Image.fromarray(moved(PLANE).T.copy()).save(buffer, "png")
    elif name.endswith(".npz"):
        np.savez_compressed(buffer, pred=moved(PLANE))
    elif name.endswith(".npy"):
        np.save(buffer, moved(PLANE))
    elif name.endswith(".h5"):
        with h5py.File(buffer, "w") as file:
            file.create_dataset("pred", data=moved(PLANE), compression="gzip")
    elif name.endswith(".tar.gz"):
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            archive.add(save("a.nii", moved(PLANE)), filter=lambda member: member.replace(mtime=0))
        packer = zlib.compressobj(wbits=31)
        return packer.compress(buffer.getvalue()) + packer.flush()
    else:
        header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 30 26 1\nencoding: raw\n"
        return f"{header}Segment0_Name:=LV\nSegment0_LabelValue:=3\nSegment0_Layer:=0\n\n".encode() + moved(
            PLANE
        ).tobytes("F")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "name", ["run/a.png", "run/a.npz", "run.tar.gz", "run/a.npy", "run/a.h5", "run/a.seg.nrrd"]
)
def test_damage_gives_a_finding_and_never_a_crash(name):
    """The first three have checksums, so damage can never give another score."""
    data, random, run = written(name), np.random.default_rng(0), "run" if "/" in name else name
    Path(name).write_bytes(data)
    right = score(run, "plane", resamples=1).cases.dice[0]
    assert 0 < right < 1
    for at in range(N_FLIPS):
        damaged = bytearray(data)
        damaged[random.integers(min(len(data), 200 if at % 2 else len(data)))] ^= 1 << random.integers(8)
        Path(name).write_bytes(damaged[: random.integers(len(data) - 20)] if at % 8 == 0 else damaged)
        results = score(run, "plane", resamples=1)
        if at % 8 == 0:
            assert not results.ok
        elif name.endswith((".png", ".npz", ".gz")):
            assert not results.ok or results.cases.dice[0] == right
