"""The code of every finding. The messages, the report and the manual's list all come from here."""

from functools import partial
from typing import NamedTuple

ERROR, WARNING = "error", "warning"


class Code(NamedTuple):
    """What a finding's code means, and what to do about it."""

    severity: str
    meaning: str
    advice: str
    is_doubt: bool = False  # --ignore overrules it: the input is then taken as it lies


error, warning, doubt = partial(Code, ERROR), partial(Code, WARNING), partial(Code, ERROR, is_doubt=True)


CATALOGUE = {
    "no-cases": error(
        "Nothing in the run matches the reference.",
        "Check both paths. If they are right, describe the files' names with --name-pattern.",
    ),
    "missing-case": error(
        "A case of the reference has no prediction.",
        "Add the prediction; until then the case counts as a failure.",
    ),
    "duplicate-case": error(
        "Several files or lines give one case.", "Remove one of the files, or skip it with --exclude."
    ),
    "unreadable-file": error(
        "The file is empty, cut short or damaged. In diagnosis, a table or a probability is bad.",
        "Save or copy the file again.",
    ),
    "missing-slice": error(
        "A case that is saved slice by slice has a gap, or its contours skip slices.",
        "Save every slice, also the blank ones.",
    ),
    "too-large": error(
        "The file is past a limit on size.", "Check that the file is the one you meant, and save it again."
    ),
    "shape-mismatch": error(
        "The file has another shape: transposed, other channels, other frames or another grid.",
        "Save one 3D label map on the reference's grid.",
    ),
    "non-integer-labels": error(
        "The file holds fractions or NaN.", "Take the argmax, and resize labels by nearest neighbour only."
    ),
    "unknown-label": error(
        "The file holds a value that is no label, or a class that the reference lacks.",
        "Relabel the file, or name its values with --submission-labels.",
    ),
    "no-probabilities": error(
        "A metric of calibration was asked for, and the file holds labels or logits.",
        "Save the softmax with a channel per class, or leave out ece, ace, brier and nll.",
    ),
    "uneven-slices": error(
        "The slices of a DICOM file or series are not evenly spaced, or not parallel.",
        "Export one stack of parallel slices with one gap between them.",
    ),
    "contour-off-plane": error(
        "A contour lies in none of the reference's slices.",
        "Draw the contours on the reference's series, and export them again.",
    ),
    "blank-map": doubt("In measure or host, a map has no label at all.", "Make a prediction for every case."),
    "not-a-heart": error(
        "In host, a map is far too small or too large for a heart, or many maps miss it.",
        "Send your model's own prediction for every case.",
    ),
    "unofficial-name": error(
        "In check, a file lacks the name that the challenge expects. --ignore drops it.",
        "Only the challenge's own server, as ACDC's of 2017, needs these names: "
        "`acdc-score pack` writes them. "
        "For any other use, pass --ignore unofficial-name.",
    ),
    "requirement-failed": error("A --min or --max is not met.", "Improve the run, or change the limit."),
    "not-accepted": error(
        "A tolerance of --accept is not met, or these patients cannot decide it.",
        "acceptance.csv has each verdict.",
    ),
    "drift": error(
        "In measure, a measure or a fault's rate has moved from the --baseline.",
        "drift.csv has each change. If it is wanted, save a new baseline.",
    ),
    "regression": error(
        "The run is worse than the --baseline.",
        "Look at these patients; if the change is wanted, save a new baseline.",
    ),
    "labels-look-swapped": doubt(
        "Other label values fit far better, or the myocardium encloses the RV.",
        "Save it with the reference's label values, or pass --repair.",
    ),
    "looks-flipped": doubt(
        "A flip, a turn or a transpose fits far better.",
        "Save it as the reference's image lies, or pass --repair.",
    ),
    "phases-look-swapped": doubt(
        "Exchanging ED and ES fits better, or the LV is larger at ES.",
        "Exchange the names of the ED and the ES file, or pass --repair.",
    ),
    "unclear-frames": doubt(
        "Frames 1 and 2 are neighbours in the cine, not ED and ES.",
        "Predict the ED and the ES frame, and name the files _ED and _ES.",
    ),
    "unclear-position": doubt(
        "The header and the indices put the voxels in different places, and neither fits clearly better.",
        "Save it on the reference's grid, with its header. Or pass --resample world to go by "
        "position, or --resample center to go by index.",
    ),
    "unclear-resampling": doubt(
        "Another --resample mode fits far better.",
        "Save it on the reference's grid, or choose another --resample.",
    ),
    "unnamed-structure": doubt(
        "A structure is lacking, and a segment of unknown name may be it.",
        "Name each segment or file after its structure.",
    ),
    "overlapping-structures": doubt(
        "Two of the LV, the RV and the myocardium share a quarter of the smaller one.",
        "Check the names of its segments, and draw each voxel as one structure.",
    ),
    "other-patient": doubt(
        "A DICOM file is paired by its path, and has the PatientID of another patient of the reference.",
        "Name its folder as the reference names that patient, or pair the files with --pairs.",
    ),
    "unit-mismatch": doubt(
        "A table's values and the other side's are a hundredfold apart or more.",
        "Check the unit in the table's heading, and the voxel size.",
    ),
    "suspect-reference-spacing": doubt(
        "No heart fits the reference's voxel size, or only some of its patients have one.",
        "Restore the headers, or pass the true size as --spacing X,Y,Z.",
    ),
    "suspect-spacing": doubt(
        "No heart fits the voxel size of a run that is measured without a reference's.",
        "Restore the header, or pass the true size as --spacing X,Y,Z.",
    ),
    "binary-reference": doubt(
        "The reference, or a run without one, holds only the value 1, and nothing says of which structure.",
        "Name it, as in --labels lv=1.",
    ),
    "blank-reference": doubt(
        "A volume of the reference has no label, where a heart is expected.",
        "Restore the labels, or leave them out by listing the others in --patients.",
    ),
    "unusual-heart": warning(
        "A few hearts have a shape or an order of chambers that the others do not, or do not beat.",
        "It gets no clinical measure. If its files, labels and voxel size are right, pass "
        "--ignore unusual-heart.",
        is_doubt=True,
    ),
    "partial-heart": warning(
        "The image ends inside a cavity, and not as a short-axis stack may at its base and apex.",
        "It gets no clinical measure of what is cut. --ignore partial-heart measures the part that is there.",
        is_doubt=True,
    ),
    "undrawn-slice": warning(
        "A slice in the middle of a structure lacks it, or a slice has an endocardium and no epicardium.",
        "It gets no clinical measure of that structure. --ignore undrawn-slice measures what is drawn.",
        is_doubt=True,
    ),
    "unknown-voxels": warning(
        "A structure touches voxels with the label `ignore`, as in a scribble.",
        "Its overlaps count where the labels are known, and it gets no clinical measure.",
    ),
    "suspect-timing": warning(
        "A cine's frames are not one beat of a heart of its size.",
        "It gets no rates. Check the time step in its header, and save one beat.",
    ),
    "unexpected-case": warning(
        "A file or row matches no case of the reference.",
        "It is not scored. Remove it, or check that the reference is right.",
    ),
    "unrecognised-file": warning(
        "A file's name gives no case.",
        "It is not scored. Use --name-pattern to read it, or --exclude to skip it.",
    ),
    "unlabelled-scan": warning(
        "A scan of the reference, or a subject of a run that is measured, has no label file.",
        "It is not scored. If it should be, add its labels.",
    ),
    "unmatched-segment": warning(
        "A segment's name matches no structure.",
        "They are not scored. If they should be, name them in --labels.",
    ),
    "header-mismatch": warning(
        "The file has another spacing, direction or origin than the reference.",
        "It is measured with the reference's voxel size. Save with the reference's header, or run "
        "`acdc-score pack`.",
    ),
    "reoriented": warning(
        "The file's header shows flipped or permuted axes.",
        "It was turned back, which other scorers may not do. Run `acdc-score pack` before sending it.",
    ),
    "resampled": warning(
        "The file lay on another grid, and was fitted to the reference's.",
        "Resample in your own pipeline to control how it is done.",
    ),
    "rounded-labels": warning(
        "The file's values are within 0.01 of whole numbers, but not on them.",
        "They were rounded, which other scorers may not do. Save as uint8.",
    ),
    "frames-renumbered": warning(
        "The run's frames are 1 and 2, unlike the reference's, so their volumes tell ED from ES.",
        "Name the files _ED and _ES to leave no doubt.",
    ),
    "phase-guessed": warning(
        "Nothing says which phase a frame is, so its volume or its number tells.",
        "Name the files _ED and _ES, or add the patient's Info.cfg.",
    ),
    "subfolder-skipped": warning(
        "A subfolder holds cases too, and was passed over.", "To score the subfolder instead, pass its path."
    ),
    "empty-structure": warning(
        "The prediction lacks a structure that the reference has.",
        "It scores Dice 0 and the grid's diagonal as distance. Check the model and label values.",
    ),
    "crossing-contours": warning(
        "The endocardium reaches outside the epicardium.",
        "Check that both were drawn on this image: if not, its myocardium and its mass mean nothing.",
    ),
    "missing-value": warning(
        "The run has no value for a measure that the reference has.",
        "It is left out of the statistics, and fails every gate on that measure.",
    ),
    "blank-frame": warning(
        "Frames of a series lack what the other frames or the reference have.",
        "They score Dice 0, and the measures that need the whole cycle are not given.",
    ),
    "moved": warning(
        "In a trend, a measure or a fault's rate has moved from the first result.",
        "drift.csv has each change. Look for a new scanner, protocol, model or mix of patients.",
    ),
    "jumping-frame": warning(
        "The LV's size jumps from one frame to the next.",
        "Look at these frames: a jump inflates the peak rates.",
    ),
    "train-test-overlap": warning(
        "A scored person was also among the model's training cases.",
        "The scores flatter the model. Split by person, with all of a person's frames and scans on one side.",
    ),
    "equals-reference": warning(
        "The prediction is the reference, voxel for voxel.",
        "Check that the submission holds predictions, not the reference.",
    ),
    "repaired": warning(
        "--repair changed the file, as the message says.",
        "Mend your own pipeline too, or send what `acdc-score pack --repair` writes.",
    ),
    "itk-unreadable": warning(
        "In check, SimpleITK refuses the file.",
        "Tools built on ITK cannot open it. Save it as NIfTI-1 with orthonormal axes.",
    ),
    "inconsistent-aggregation": warning(
        "In diagnosis, a mean of units is scored against their most severe label.",
        "Use --aggregate max-prob or max-class to match the labels.",
    ),
}
GATE_CODES = ("requirement-failed", "not-accepted", "regression", "drift")


def ignorable_codes() -> list[str]:
    """The codes that --ignore takes: warnings and doubts."""
    return [
        *(name for name, code in CATALOGUE.items() if code.severity == WARNING or code.is_doubt),
        "unofficial-name",
    ]


def code_of(name: str) -> Code:
    """The catalogue's entry. Saved results may hold a code of another release, which counts as an error."""
    return CATALOGUE.get(name) or Code(ERROR, "", "")
