"""Voxel types, headers and damaged files."""

import gzip
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from helpers import ACDC_AFFINE, SPACING, box, codes, lopsided, lv_of, message, save, score_one, stray

import acdc_score

FILE = "run/patient001_ED.nii.gz"
TRUTH = "truth/patient001_ED.nii.gz"
SCALED = np.diag([-1.5, -1.5, 10, 1]) + np.eye(4, k=3) * 40


def assert_reads_as_stray(results, *expected_codes):
    assert lv_of(results).dice == 600 / 616
    assert lv_of(results).hd_mm == 30
    assert codes(results) == set(expected_codes)


def assert_refused(results, code, cause):
    assert codes(results) == {code}
    assert cause in message(results, code)
    row = lv_of(results)
    assert row.status == "invalid"
    assert row.dice == 0
    assert row.volume_ml == 0
    assert row.specificity == 0
    assert not results.ok


def patch_header(path, **fields):
    data = gzip.decompress(Path(path).read_bytes())
    header = nib.Nifti1Header(data[:348], check=False)
    for name, value in fields.items():
        header[name] = value
    Path(path).write_bytes(gzip.compress(header.binaryblock + data[348:]))


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i2", ">u4", "i8", "u8", "<f4", ">f8"])
def test_any_type_and_byte_order(kind, dtype):
    image = kind(
        stray().astype(dtype),
        ACDC_AFFINE,
        kind.header_class(endianness=np.dtype(dtype).byteorder),
        dtype=dtype,
    )
    image.header.set_zooms(SPACING)
    Path("run").mkdir()
    Path("run/PATIENT001_ed.NII").write_bytes(image.to_bytes())
    assert_reads_as_stray(score_one(None, box()))


def test_a_trailing_axis_of_length_one_is_dropped():
    assert_reads_as_stray(score_one(stray()[..., None], box()[..., None, None]))


@pytest.mark.parametrize("error", [1e-6, -0.00392, 0.01])
def test_near_integers_are_rounded(error):
    assert_reads_as_stray(score_one(stray() + np.float32(error), box()), "rounded-labels")


def test_the_slope_is_applied():
    patch_header(save(FILE, stray() * 85), scl_slope=3 / 255, scl_inter=0)
    assert_reads_as_stray(score_one(None, box()), "rounded-labels")


@pytest.mark.parametrize(
    ("labels", "code", "cause"),
    [
        (box() * 0.9, "non-integer-labels", "2.7"),
        (np.where(box(), np.nan, 0), "non-integer-labels", "NaN"),
        (box() * 85, "unknown-label", "255"),
        (box().astype(np.int16) + 256 * (box() > 0), "unknown-label", "259"),
        (box().astype(np.int16) - 1, "unknown-label", "-1"),
        (box()[:, :, 2:3], "shape-mismatch", "number of slices"),
        (box().T, "shape-mismatch", "transposed"),
        (np.eye(5, dtype=np.uint8)[box()], "shape-mismatch", "channel"),
        (box()[..., None].repeat(25, 3), "shape-mismatch", "cine"),
        (box()[::2, ::2], "shape-mismatch", "--resample"),
    ],
)
def test_what_is_no_label_map_is_refused(labels, code, cause):
    assert_refused(score_one(labels, box()), code, cause)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:-20], "truncated"),
        (lambda data: data[:-4], "truncated"),
        (lambda data: data[:-8] + bytes(4) + data[-4:], "checksum"),
        (lambda data: gzip.compress(gzip.decompress(data)[:-1]), "truncated"),
        (gzip.decompress, "not gzip"),
        (gzip.compress, "twice"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_damage_is_named(damage, cause):
    path = save(FILE, box())
    path.write_bytes(damage(path.read_bytes()))
    assert_refused(score_one(None, box()), "unreadable-file", cause)


def test_a_flipped_bit_is_refused_or_harmless():
    path, random = save(FILE, stray()), np.random.default_rng(0)
    save(TRUTH, box())
    whole, refused = path.read_bytes(), 0
    for bit in random.choice(8 * len(whole), 200, replace=False):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        results = score_one(None, None, resamples=1)
        if results.ok:
            assert_reads_as_stray(results)
        else:
            assert codes(results) == {"unreadable-file"}
            assert lv_of(results).status == "invalid"
            refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    ("affine", "spacing"), [(ACDC_AFFINE, (1, 1, 1)), (np.eye(4), (1, 1, 1)), (np.eye(4), SPACING)]
)
def test_a_lost_header_is_compared_as_it_lies(affine, spacing):
    save(FILE, stray(), spacing, affine)
    assert_reads_as_stray(score_one(None, box(), resample="world"), "header-mismatch")


def test_rounding_noise_is_no_mismatch():
    affine = ACDC_AFFINE + 1e-4 * np.eye(4, k=1) + 1e-5 * np.eye(4, k=3)
    save(FILE, stray(), np.add(SPACING, 1e-7), affine)
    assert_reads_as_stray(score_one(None, box()))


@pytest.mark.parametrize(("unit", "per_mm"), [(1, 0.001), (2, 1), (3, 1000), (10, 1)])
def test_units_are_converted(unit, per_mm):
    patch_header(save(TRUTH, box(), np.multiply(SPACING, per_mm)), xyzt_units=unit)
    assert lv_of(score_one(stray(), None)).hd_mm == pytest.approx(30)


@pytest.mark.parametrize("size", [0, np.nan, np.inf])
def test_a_reference_without_voxel_size_is_unusable(cli, size):
    save(FILE, box())
    patch_header(save(TRUTH, box()), pixdim=[1, 1.5, size, 10, 1, 1, 1, 1])
    ended = cli("run", "truth")
    assert ended.status == 2
    assert "pixdim" in ended.err
    assert not Path("acdc-results").exists()


def itk_copy(labels, like):
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    image = sitk.GetImageFromArray(labels.T)
    image.CopyInformation(sitk.ReadImage(like))
    Path("run").mkdir(exist_ok=True)
    return image


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("extension", [".nii.gz", ".mha", ".nrrd"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4", "f8"])
def test_what_simpleitk_writes_is_the_same_grid(extension, compressed, dtype):
    image = itk_copy(stray().astype(dtype), save(TRUTH, box()))
    sitk.WriteImage(image, f"run/patient001_ED{extension}", compressed)
    assert_reads_as_stray(score_one(None, None))


@pytest.mark.parametrize("extension", [".mha", ".nrrd"])
def test_a_reference_in_an_itk_format(extension):
    Path("truth").mkdir()
    sitk.WriteImage(itk_copy(box(), save("like.nii.gz", box())), f"truth/patient001_ED{extension}")
    assert_reads_as_stray(score_one(stray(), None))


def assert_turned_back():
    results = score_one(None, None)
    assert codes(results) == {"reoriented", "equals-reference"}
    assert list(results.cases.dice) == [1, 1, 1]


@pytest.mark.parametrize("affine", [ACDC_AFFINE, SCALED])
@pytest.mark.parametrize(
    "turn", [None, [[1, 1], [0, 1], [2, 1]], [[2, -1], [0, 1], [1, -1]], [[0, 1], [1, 1], [2, -1]]]
)
def test_turned_by_nibabel(affine, turn):
    image = nib.load(save(TRUTH, lopsided(), affine=affine))
    Path("run").mkdir()
    nib.save(image.as_reoriented(np.array(turn)) if turn else nib.as_closest_canonical(image), FILE)
    assert_turned_back()


@pytest.mark.parametrize("affine", [ACDC_AFFINE, SCALED])
@pytest.mark.parametrize("orientation", ["RAS", "PIR", "LPI"])
def test_turned_by_itk(affine, orientation):
    sitk.WriteImage(
        sitk.DICOMOrient(itk_copy(lopsided(), save(TRUTH, lopsided(), affine=affine)), orientation), FILE
    )
    assert_turned_back()


def test_resampling_by_extent():
    save(FILE, stray().repeat(2, 0).repeat(3, 1), (1, 1, 1), np.eye(4))
    assert_reads_as_stray(score_one(None, box(), resample="extent"), "resampled")


@pytest.mark.parametrize("extension", [".nii.gz", ".mha"])
def test_resampling_by_position(extension):
    cropped = itk_copy(stray(), save(TRUTH, box()))[5:20, 7:25, 1:]
    sitk.WriteImage(cropped, f"run/patient001_ED{extension}")
    assert_reads_as_stray(score_one(None, None, resample="world"), "resampled")


def test_other_label_values():
    assert_reads_as_stray(score_one(stray() * 70, box(), submission_labels="lv=210,myo=2,rv=1"))
    assert_reads_as_stray(score_one(stray() // 3, box() // 3, labels={"lv": 1, "myo": 2, "rv": 3}))
    with pytest.raises(acdc_score.UnusableReferenceError, match="--labels"):
        score_one(box(), box() * 2)


@pytest.mark.parametrize("affine", [ACDC_AFFINE, SCALED])
@pytest.mark.parametrize(
    "cut", [np.s_[5:20, 7:25, 1:], np.s_[:20, :25], np.s_[8:18, 8:18, :], np.s_[20:4:-1, 7:25, 1:7]]
)
@pytest.mark.parametrize("restores_voxel_size", [False, True])
def test_a_crop_by_nibabel_is_put_back(affine, cut, restores_voxel_size):
    save(TRUTH, box(), affine=affine)
    cropped = nib.load(save(FILE, stray(), affine=affine)).slicer[cut]
    if restores_voxel_size:
        cropped.header.set_zooms(SPACING)
    nib.save(cropped, FILE)
    assert_reads_as_stray(score_one(None, None, resample="world"), "resampled")


def test_a_copy_that_itk_resampled_to_one_mm_is_not_taken_for_a_crop():
    image = itk_copy(stray(), save(TRUTH, box(), (2, 2, 10)))
    finer = sitk.Resample(
        image,
        (64, 64, 80),
        sitk.Transform(),
        sitk.sitkNearestNeighbor,
        (0, 0, 0),
        (1, 1, 1),
        image.GetDirection(),
    )
    sitk.WriteImage(finer, FILE)
    assert lv_of(score_one(None, None, resample="world")).dice == 600 / 616


@pytest.mark.parametrize(
    "labels",
    [
        stray()[5:26, 7:25],
        np.pad(stray(), ((4, 5), (3, 3), (0, 1))),
        np.pad(stray()[5:26], ((0, 0), (6, 7), (0, 0))),
    ],
)
def test_a_centre_crop_or_pad_and_the_advice_to_say_so(labels):
    assert_reads_as_stray(score_one(labels, box(), resample="center"), "resampled")
    results = score_one(labels, box(), resample="world")
    assert set(results.cases.status) == {"invalid"}
    assert "pass --resample center" in message(results, "unclear-resampling")


@pytest.mark.parametrize(("value", "shown"), [(2.9999999999, "2.9999999999"), (1000.25, "1000.2")])
def test_a_value_that_is_not_whole_is_shown_with_its_fraction(value, shown):
    assert f"such as {shown}," in score_one(np.where(box(), value, 0), box()).findings.message.sum()


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", bytes(512), gzip.compress(b"", mtime=0)])
def test_what_follows_a_whole_gzip_stream_does_no_harm(ending):
    path = save(FILE, stray())
    data = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]) + ending)
    assert_reads_as_stray(score_one(None, box()))


@pytest.mark.parametrize(
    "fields",
    [
        "space: LPS\nspace directions: (1.5,0,0) (0,1.5,0) (0,0,10)\ntype:=mask\nsizes:=3\ndata file:=x",
        "space: LPS\nspacedirections: (1.5,0,0) (0,1.5,0) (0,0,10)\nspaceorigin: (0,0,0)",
        'spacings: 1.5 1.5 1\nunits: "mm" "mm" "cm"',
        'space: LPS\nspace directions: (0.15,0,0) (0,1.5,0) (0,0,1)\nspaceunits: "cm" "mm" "cm"',
    ],
)
def test_valid_spellings_of_nrrd(fields):
    header = f"NRRD0005\n# sizes: 1\ntype: uint8\ndimension: 3\nsizes: 32 32 8\n{fields}\nencoding: raw\n\n"
    Path("truth").mkdir()
    Path("truth/patient001_ED.nrrd").write_bytes(header.encode() + box().tobytes("F"))
    results = score_one(stray(), None)
    assert_reads_as_stray(results)
    assert lv_of(results).reference_volume_ml == pytest.approx(6.75)


@pytest.mark.parametrize("kind", [nib.Nifti1Header, nib.Nifti2Header])
@pytest.mark.parametrize("seed", range(18))
def test_the_header_is_read_as_nibabel_reads_it(kind, seed):
    from scipy.spatial.transform import Rotation

    from acdc_score.formats.readers import read_volume
    from acdc_score.formats.sources import file_entry

    random, header = np.random.default_rng(seed), kind(endianness="<>"[seed % 2])
    affine = np.eye(4)
    turn = Rotation.from_rotvec(random.normal(size=3) if seed > 5 else [0, 0, np.pi]).as_matrix()
    affine[:3] = np.c_[turn * random.uniform(1, 9, 3) * [1, 1, random.choice([-1, 1])], random.normal(size=3)]
    header.set_data_shape((5, 4, 3))
    header.set_data_dtype(["u1", "i2", "i4", "f4", "f8", "i1", "u2", "u4", "i8"][seed // 2])
    header.set_qform(affine, int(seed % 3 > 0))
    header.set_sform(affine[[1, 0, 2, 3]], int(seed % 3 > 1))
    nib.save(
        {348: nib.Nifti1Image, 540: nib.Nifti2Image}[kind.sizeof_hdr](
            np.arange(60).reshape(5, 4, 3), None, header
        ),
        "a.nii",
    )
    volume, image = read_volume(file_entry(Path("a.nii"))), nib.load("a.nii")
    np.testing.assert_allclose(volume.header.grid.affine_mm, image.affine[:3], atol=1e-6)
    assert volume.header.grid.spacing_mm == image.header.get_zooms()
    assert (volume.voxels == image.get_fdata()).all()
