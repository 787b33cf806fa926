"""Findings: problems as values, and the one catalogue of their codes, severities and advice."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from acdc_score.errors import UnusableReferenceError
from acdc_score.model.table import Table
from acdc_score.model.text import natural_order

ERROR, WARNING = "error", "warning"


class Code(NamedTuple):
    severity: str
    advice: str
    is_doubt: bool = False  # an error that --ignore overrules: the input is then taken as it lies


def _doubt(advice: str) -> Code:
    return Code(ERROR, advice, is_doubt=True)


CATALOGUE = {
    "no-cases": Code(
        ERROR, "Check both paths. If they are right, describe the files' names with --name-pattern."
    ),
    "missing-case": Code(ERROR, "Add the prediction; until then the case counts as a failure."),
    "duplicate-case": Code(ERROR, "Remove one of the files, or skip it with --exclude."),
    "unreadable-file": Code(ERROR, "Save or copy the file again."),
    "missing-slice": Code(ERROR, "Save every slice, also the blank ones."),
    "too-large": Code(ERROR, "Check that the file is the one you meant, and save it again."),
    "shape-mismatch": Code(ERROR, "Save one 3D label map on the reference's grid."),
    "non-integer-labels": Code(ERROR, "Take the argmax, and resize labels by nearest neighbour only."),
    "unknown-label": Code(ERROR, "Relabel the file, or name its values with --submission-labels."),
    "blank-map": Code(ERROR, "Send a prediction for every case."),
    "not-a-heart": Code(ERROR, "Send your model's own prediction for every case."),
    "labels-look-swapped": _doubt("Save it with the reference's label values, or pass --repair."),
    "looks-flipped": _doubt("Save it as the reference's image lies, or pass --repair."),
    "phases-look-swapped": _doubt("Exchange the names of the ED and the ES file, or pass --repair."),
    "unclear-frames": _doubt("Predict the ED and the ES frame, and name the files _ED and _ES."),
    "unclear-position": _doubt(
        "Save it on the reference's grid, with its header. Or pass --resample world to go by position, "
        "or --resample center to go by index."
    ),
    "unclear-resampling": _doubt("Save it on the reference's grid, or choose another --resample."),
    "unnamed-structure": _doubt("Name each segment or file after its structure."),
    "suspect-reference-spacing": _doubt("Restore the headers, or pass the true size as --spacing X,Y,Z."),
    "binary-reference": _doubt("Name it, as in --labels lv=1."),
    "blank-reference": _doubt("Restore the labels, or leave them out by listing the others in --patients."),
    "unofficial-name": Code(ERROR, "Run `acdc-score pack` to rewrite the run in the challenge's form."),
    "requirement-failed": Code(ERROR, "Improve the run, or change the limit."),
    "regression": Code(ERROR, "Look at these patients; if the change is wanted, save a new baseline."),
    "unexpected-case": Code(WARNING, "It is not scored. Remove it, or check that the reference is right."),
    "unrecognised-file": Code(
        WARNING, "It is not scored. Use --name-pattern to read it, or --exclude to skip it."
    ),
    "unmatched-segment": Code(WARNING, "They are not scored. If they should be, name them in --labels."),
    "header-mismatch": Code(
        WARNING,
        "It is measured with the reference's voxel size. "
        "Save with the reference's header, or run `acdc-score pack`.",
    ),
    "reoriented": Code(
        WARNING,
        "It was turned back, which other scorers may not do. Run `acdc-score pack` before sending it.",
    ),
    "resampled": Code(WARNING, "Resample in your own pipeline to control how it is done."),
    "rounded-labels": Code(WARNING, "They were rounded, which other scorers may not do. Save as uint8."),
    "frames-renumbered": Code(WARNING, "Name the files _ED and _ES to leave no doubt."),
    "phase-guessed": Code(WARNING, "Name the files _ED and _ES, or add the patient's Info.cfg."),
    "subfolder-skipped": Code(WARNING, "To score the subfolder instead, pass its path."),
    "empty-structure": Code(
        WARNING, "It scores Dice 0 and the grid's diagonal as distance. Check the model and label values."
    ),
    "equals-reference": Code(WARNING, "Check that the submission holds predictions, not the reference."),
    "repaired": Code(WARNING, "Mend your own pipeline too, or send what `acdc-score pack --repair` writes."),
    "itk-unreadable": Code(
        WARNING, "Tools built on ITK cannot open it. Save it as NIfTI-1 with orthonormal axes."
    ),
    "inconsistent-aggregation": Code(WARNING, "Use --aggregate max-prob or max-class to match the labels."),
    "prediction-ignored": Code(WARNING, "The probabilities count. To score that column, remove the p_ ones."),
}
GATE_CODES = ("requirement-failed", "regression")
IGNORABLE_CODES = (
    *(name for name, code in CATALOGUE.items() if code.severity == WARNING or code.is_doubt),
    "unofficial-name",
)


class Finding(NamedTuple):
    """A row of findings.csv. `run` is empty for a finding about the reference."""

    run: str
    severity: str
    code: str
    patient: str
    phase: str
    file: str
    message: str


class Place(NamedTuple):
    """What a finding is about."""

    run: str
    patient: str = ""
    phase: str = ""
    file: str = ""


class Problem(NamedTuple):
    """What a finding says, before it is known whose it is."""

    code: str
    seen: str
    advice: str = ""  # in place of the catalogue's

    def at(self, run: str, patient: str = "", phase: str = "", file: str = "") -> Finding:
        severity, usual_advice, _ = CATALOGUE[self.code]
        message = f"{self.seen}. {self.advice or usual_advice}"
        return Finding(run, severity, self.code, patient, phase, file, message)


class Refusal(Exception):
    """Raised where one file cannot be used. Whoever reads it makes a finding of it and goes on."""

    def __init__(self, code: str, seen: str, advice: str = "") -> None:
        super().__init__(seen)
        self.problem = Problem(code, seen, advice)


@contextmanager
def unusable_if_refused(file: str) -> Iterator[None]:
    """For a file of the reference, without which nothing can be scored."""
    try:
        yield
    except Refusal as refusal:
        message = refusal.problem.at("").message
        raise UnusableReferenceError(f"The reference's {file} cannot be used. {message}") from None


def in_order(findings: Iterable[Finding], ignore: Collection[str] = ()) -> list[Finding]:
    """The findings that count, once each: by run, errors first."""
    return sorted(
        {finding for finding in findings if finding.code not in ignore},
        key=lambda f: (natural_order(f.run), f.severity, f.code, natural_order(f.patient), f[4:]),
    )


def passes(findings: Iterable[Finding], strict: bool) -> bool:
    return not any(strict or finding.severity == ERROR for finding in findings)


def findings_in(table: Table[Any]) -> list[Finding]:
    return [Finding(*row) for row in table.select(*Finding._fields).rows]


def taken_as_it_lies(codes: Iterable[str], whose: str = "The input") -> str:
    return f"{whose} was taken as it lies, with --ignore {', '.join(codes)}."
