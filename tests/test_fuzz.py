"""Any text gives a result or a message, never another exception. `make fuzz` runs these for longer."""

import hashlib
import json
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import nibabel as nib
import numpy as np
from helpers import ACDC_AFFINE, GOOD, ROOT, box, save
from hypothesis import given, settings
from hypothesis import strategies as st

from acdc_score import AcdcScoreError, score
from acdc_score.core.keys import Scan
from acdc_score.core.patients import Patient, Patients
from acdc_score.formats.sources import Entry, Source
from acdc_score.formats.tables.info import parse_info
from acdc_score.formats.tables.metadata import read_metadata
from acdc_score.formats.tables.patient_list import read_patient_list
from acdc_score.options.parsing import parse_options
from acdc_score.pairing.matching import Pairer
from acdc_score.pairing.names import Naming, parse_names
from acdc_score.pairing.reference_layout import lay_out_reference
from acdc_score.pairing.roster import ExpectedScan, Roster
from acdc_score.pairing.submission import Submission

N_EXAMPLES = int(os.environ.get("ACDC_SCORE_FUZZ_EXAMPLES", "200"))
quick, slow = settings(max_examples=N_EXAMPLES), settings(max_examples=N_EXAMPLES // 8)
SAVED = ROOT / "tests/saved"
NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "1,5", "1e999", "nan", "٣", "²", "9" * 5000]
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from(["ED", "../x"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def made_of(*words, most=12):
    return st.lists(st.sampled_from([*words, *NUMBERS]) | st.text(max_size=2), max_size=most).map("".join)


def edits_of(text, *words):
    def edited(edits):
        result = text
        for at, length, inserted in edits:
            result = result[:at] + inserted + result[at + length :]
        return result

    edit = st.tuples(st.integers(0, len(text)), st.integers(0, 6), made_of(*words, most=3))
    return st.lists(edit, max_size=4).map(edited)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def change_one_value(data, stored):
    holder, key = stored, data.draw(st.sampled_from(sorted(stored)))
    while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 5)):
        holder = holder[key]
        key = data.draw(st.sampled_from(sorted(holder) if isinstance(holder, dict) else range(len(holder))))
    if data.draw(st.integers(0, 4)):
        holder[key] = data.draw(JSON_VALUES)
    else:
        del holder[key]


PATHS = st.lists(
    edits_of("a/patient01_frame01_gt.nii.gz", "_ED", "_es", "_pred", "/", " ", "fold_1/validation/"),
    max_size=5,
)


@quick
@given(PATHS, PATHS)
def test_file_names(truths, predictions):
    with suppress(AcdcScoreError):
        options = parse_options("score")
        layout = lay_out_reference(parse_names(truths, Naming())[0], {}, lambda name: False)
        source = Source([Entry(path, "absent") for path in predictions])
        roster = Roster([ExpectedScan(patient, {"ED": None}) for patient in layout.patients.values()])
        pairing = Pairer(roster, options).pair("run", Submission(source, options, roster))
        assert set(pairing.scans) <= set(layout.patients)
        assert {name.path for scan in pairing.scans.values() for name in scan.names} <= set(predictions)


@quick
@given(edits_of("ED: 1\nES: 12\nGroup: DCM\nHeight: 184.0\nWeight: 95.0\n", "\r", "\n", ":", "ED", "#"))
def test_info(text):
    try:
        patient = parse_info(text, "p")
    except ValueError as error:
        refusal = str(error)
    else:
        refusal = "It "
        assert len(set(patient.frames.values())) in (0, 2)
        assert 30 <= (patient.height_cm or 30) <= 280
    assert refusal.startswith(("It ", "ED ", "ES ", "Height ", "Weight "))


@quick
@given(edits_of("dice.lv.ed=0.9", ".", "=", "lv_ef", "mae", "all"), st.sampled_from(["min", "max", "margin"]))
def test_gates(text, flag):
    with suppress(AcdcScoreError):
        ((quantity, number),) = limits = getattr(
            parse_options("score", baseline="x", **{flag: text}).gates, flag
        )
        assert (
            getattr(parse_options("score", baseline="x", **{flag: f"{quantity}={number}"}).gates, flag)
            == limits
        )


@quick
@given(edits_of("lv=1,myo=2,rv=3", ",", "=", "lv", " "))
def test_label_options(text):
    with suppress(AcdcScoreError):
        labels = parse_options("score", labels=text).reading.labels
        assert min(labels.scored_values) > 0
        assert parse_options("score", labels=str(labels)).reading.labels.by_structure == labels.by_structure


SEPARATORS = (",", ";", "\t", "\n", "\r", '"', " ", "patient", "\0")


@quick
@given(edits_of("patient,site\np1,A\np2,1.5\n", *SEPARATORS))
def test_tables_of_patients(text):
    known = Patients.of(map(Patient, ("p1", "p2")))
    with scratch() as folder:
        (folder / "table").write_bytes(text.encode())
        with suppress(AcdcScoreError):
            assert read_patient_list(folder / "table", known) <= set(known)
        with suppress(AcdcScoreError):
            levels, *_ = read_metadata(folder / "table", known, [Scan("p1")])
            assert all(by_scan.keys() == {Scan("p1")} for by_scan in levels.values())


@slow
@given(
    edits_of("patient,unit,p_0,p_1\na,l,0.4,0.6\na,r,1,0\nb,l,0.9,0.1\n", *SEPARATORS, "prediction", "p_"),
    edits_of("patient,unit,label,fold\na,l,1,0\na,r,0,0\nb,l,0,1\n", *SEPARATORS),
)
def test_tables_of_diagnoses(cli, run, truth):
    with scratch() as folder:
        paths = folder / "run.csv", folder / "truth.csv"
        for path, text in zip(paths, (run, truth), strict=True):
            path.write_bytes(text.encode())
        ended = cli("diagnosis", f"twin={paths[0]}", *paths, "-o", folder / "out", "--resamples=5")
        assert (ended.status < 2) == (folder / "out").exists()


@slow
@given(st.data())
def test_index(cli, data):
    stored = json.loads((SAVED / "index-1.json").read_text())
    change_one_value(data, stored)
    # With a fitting checksum the damage reaches the parser.
    content = json.loads(
        json.dumps({name: stored.get(name) for name in ("patients", "headers")}), parse_int=float
    )
    stored["sha256"] = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    with scratch() as folder:
        (folder / "index.json").write_text(json.dumps(stored))
        ended = cli("pack", GOOD, folder / "index.json", "-o", folder / "out")
        assert (ended.status == 0) == (folder / "out").exists()


@slow
@given(st.data())
def test_manifest(cli, data):
    stored = json.loads((SAVED / "format-1/manifest.json").read_text())
    change_one_value(data, stored)
    with scratch() as folder:
        shutil.copytree(SAVED / "format-1", folder / "saved")
        (folder / "saved/manifest.json").write_text(json.dumps(stored))
        ended = cli("compare", folder / "saved", "-o", folder / "out", "--resamples=5")
        assert (ended.status < 2) == (folder / "out").exists()


@slow
@given(st.lists(st.tuples(st.integers(0, 351), st.sampled_from([0, 1, 4, 0x7F, 0x80, 0xFF])), max_size=8))
def test_nifti_headers(changes):
    image = bytearray(nib.Nifti1Image(box(), ACDC_AFFINE).to_bytes())
    for at, value in changes:
        image[at] = value
    with scratch() as folder:
        (folder / "a_ED.nii").write_bytes(image)
        plain = save(folder / "plain/a_ED.nii.gz", box())
        assert np.isfinite(score(folder / "a_ED.nii", plain, resample="world", resamples=1).cases.hd_mm[0])
        with suppress(AcdcScoreError):
            assert not np.isinf(score(plain, folder / "a_ED.nii", resamples=1).cases.hd_mm).any()
