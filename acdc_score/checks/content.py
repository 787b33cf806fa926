"""What a single prediction holds."""

from collections.abc import Iterator, Mapping, Sequence

from acdc_score.checks.records import Check, Doubt, each_alone
from acdc_score.core.findings import Note, Problem
from acdc_score.core.keys import HEART, Key
from acdc_score.core.volumes import BESIDE, FRACTIONS, LOGITS, ONE_HOT
from acdc_score.loading.study import Case, LoadedMap

_ON_CHANNELS = {
    FRACTIONS: "These are fractional segments, so a voxel is inside from one half",
    BESIDE: "The probabilities are those that lie beside the label maps",
}


def _remarks(case: Case) -> Sequence[Problem | Note] | None:
    return case.run_map.remarks or None


def each_remark(remarks: Mapping[Key, Sequence[Problem | Note]]) -> Iterator[Doubt]:
    """What reading each map has left to say."""
    return (doubt for key in remarks for remark in remarks[key] for doubt in each_alone({key: remark}))


def _copy_of_reference(case: Case) -> Problem | None:
    if not (case.prediction and case.reference):
        return None
    # Where a scar alone is scored, two blank maps are common and right.
    may_be_blank = not set(case.prediction.structures) & set(HEART) and not any(case.prediction.counts)
    if may_be_blank or any(len(set(overlap)) > 1 for overlap in case.pair.overlaps):
        return None
    if rivals := case.run_map.rival_arrays:
        seen = "The array that was read is the reference's own, and {arrays:few} lies beside it"
        return Problem("unreadable-file", seen, "Save the prediction as pred.", arrays=rivals)
    frame = case.run_map.file and case.run_map.file.frame
    seen = "It is the reference" if frame is None else "Its frame {frame} is the reference's"
    return Problem("equals-reference", seen + ", voxel for voxel", frame=frame)


def _empty_structure(case: Case) -> Problem | None:
    """Without a reference, only the structures that every heart has are expected."""
    if (drawn := case.judged) is None:
        return None
    expected = filter(case.reference.count_of if case.reference else HEART.__contains__, drawn.structures)
    lacking = " and no ".join(name for name in expected if not drawn.count_of(name))
    seen = "It has no {structures}, which the reference has" if case.reference else "It has no {structures}"
    advice = (
        "" if case.reference else "Check the model and label values. If it is not meant to, pass --labels."
    )
    return Problem("empty-structure", seen, advice, structures=lacking) if lacking else None


def _channels(case: Case) -> str | None:
    return case.run_map.channels or None


def _on_channels(kinds: Mapping[Key, str]) -> Iterator[Doubt]:
    for key, kind in kinds.items():
        template = _ON_CHANNELS.get(kind, "These are {kind}, so their argmax was taken")
        yield Doubt((key,), None, change=Note(template, kind=kind))


def lack_of_probabilities(prediction: LoadedMap) -> Problem | None:
    """Why a prediction that was read has no probabilities to judge."""
    if prediction.segmentation is None or prediction.probabilities:
        return None
    if prediction.channels == LOGITS:
        seen = "It holds logits that were never normalised, and not probabilities"
        return Problem("no-probabilities", seen, "Apply the softmax, so that the channels add up to 1.")
    if prediction.channels in ("", ONE_HOT):
        return Problem("no-probabilities", "It is a label map, and no probabilities that fit it came with it")
    seen = "Its probabilities lie on another grid, or give none for one of the structures"
    return Problem(
        "no-probabilities", seen, "Save them on the reference's grid, with a channel for each label."
    )


def _lack_of_probabilities(case: Case) -> Problem | None:
    return lack_of_probabilities(case.run_map)


HAS_PROBABILITIES = Check("probabilities", _lack_of_probabilities, each_alone)
CHANNELS = Check("channels", _channels, _on_channels)
REMARKS = Check("remarks", _remarks, each_remark)
COPY_OF_REFERENCE = Check("copy of the reference", _copy_of_reference, each_alone)
EMPTY_STRUCTURE = Check("empty structure", _empty_structure, each_alone)
