"""What a single prediction holds."""

from collections.abc import Iterator, Mapping

from acdc_score.checks.records import Check, Doubt
from acdc_score.core.findings import Problem
from acdc_score.core.keys import HEART, Case
from acdc_score.core.text import first_few
from acdc_score.formats.channels import BESIDE, FRACTIONS, LOGITS, ONE_HOT
from acdc_score.loading.studies import LoadedCase

_ON_CHANNELS = {
    FRACTIONS: "These are fractional segments, so a voxel is inside from one half",
    BESIDE: "The probabilities are those that lie beside the label maps",
}


def each_on_its_own(problems: Mapping[Case, Problem]) -> Iterator[Doubt]:
    """The decision of a check whose evidence is the problem itself."""
    return (Doubt((case,), problem) for case, problem in problems.items())


def _unnamed_structure(loaded: LoadedCase, _other: LoadedCase | None) -> Problem | None:
    return next((problem for problem in loaded.reading.problems if problem.code == "unnamed-structure"), None)


def _copy_of_reference(loaded: LoadedCase, _other: LoadedCase | None) -> Problem | None:
    if not (loaded.prediction and loaded.truth.segmentation):
        return None
    # Where a scar alone is scored, two blank maps are common and right.
    may_be_blank = not set(loaded.prediction.structures) & set(HEART) and not any(loaded.prediction.counts)
    if may_be_blank or any(len(set(overlap)) > 1 for overlap in loaded.pair.overlaps):
        return None
    if rivals := loaded.reading.rival_arrays:
        seen = f"The array that was read is the reference's own, and {first_few(rivals)} lies beside it"
        return Problem("unreadable-file", seen, "Save the prediction as pred.")
    frame = loaded.file and loaded.file.frame
    what = "It is the reference" if frame is None else f"Its frame {frame} is the reference's"
    return Problem("equals-reference", f"{what}, voxel for voxel")


def _empty_structure(loaded: LoadedCase, _other: LoadedCase | None) -> Problem | None:
    """Without a reference, only the structures that every heart has are expected."""
    if (drawn := loaded.prediction) is None:
        return None
    true = loaded.truth.segmentation
    counts = (loaded.pair.prediction if true else drawn).counts
    expected = true.counts if true else [int(name in HEART) for name in drawn.structures]
    lacking = [
        name for name, has, needs in zip(drawn.structures, counts, expected, strict=True) if needs and not has
    ]
    whose = ", which the reference has" if true else ""
    return Problem("empty-structure", f"It has no {' and no '.join(lacking)}{whose}") if lacking else None


def _channels(loaded: LoadedCase, _other: LoadedCase | None) -> str | None:
    return loaded.reading.channels or None


def _on_channels(kinds: Mapping[Case, str]) -> Iterator[Doubt]:
    for case, kind in kinds.items():
        yield Doubt(
            (case,), None, change=_ON_CHANNELS.get(kind, f"These are {kind}, so their argmax was taken")
        )


def lack_of_probabilities(loaded: LoadedCase, _other: LoadedCase | None = None) -> Problem | None:
    if loaded.prediction is None or loaded.probabilities:
        return None
    if (kind := loaded.reading.channels) == LOGITS:
        seen = "It holds logits that were never normalised, and not probabilities"
        return Problem("no-probabilities", seen, "Apply the softmax, so that the channels add up to 1.")
    if kind in ("", ONE_HOT):
        return Problem("no-probabilities", "It is a label map, and no probabilities that fit it came with it")
    seen = "Its probabilities lie on another grid, or give none for one of the structures"
    return Problem(
        "no-probabilities", seen, "Save them on the reference's grid, with a channel for each label."
    )


PROBABILITIES = Check("probabilities", lack_of_probabilities, each_on_its_own)
CHANNELS = Check("channels", _channels, _on_channels)
UNNAMED_STRUCTURE = Check("unnamed structure", _unnamed_structure, each_on_its_own)
COPY_OF_REFERENCE = Check("copy of the reference", _copy_of_reference, each_on_its_own)
EMPTY_STRUCTURE = Check("empty structure", _empty_structure, each_on_its_own)
