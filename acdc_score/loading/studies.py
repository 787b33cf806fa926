"""One patient's files as label maps on one grid, each read in the way that was decided for it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from acdc_score.core.comparison import Comparison, mean_dice
from acdc_score.core.findings import Place, Refusal
from acdc_score.core.keys import Case, Status
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.volumes import Volume
from acdc_score.formats.assembly import Loader, Stored
from acdc_score.geometry.grids import Grid, LabelMap, blank_map
from acdc_score.loading.maps import Reading, Truth, fitted, prediction_of, read_truth, uncropped
from acdc_score.loading.orientation import UNTURNED, AxisTransform
from acdc_score.options.steps import ReadingOptions, Resampling
from acdc_score.pairing.planning import PatientTask

if TYPE_CHECKING:
    from acdc_score.core.probabilities import Probabilities

RunCase: TypeAlias = tuple[str, Case]


class Correction(NamedTuple):
    """A turn and other label values, which may go together."""

    transform: AxisTransform = UNTURNED
    codes: tuple[int, ...] = ()  # for each of the reference's codes from 1, the one that the file has for it

    def apply(self, prediction: Segmentation) -> Segmentation:
        moved = self.transform.moved(prediction.labels)
        recoded = np.arange(256, dtype=np.uint8)
        recoded[list(self.codes)] = range(1, len(self.codes) + 1)
        return prediction.with_labels(
            LabelMap(moved.grid, moved.corner, np.asfortranarray(recoded[moved.codes]))
        )


class Handling(NamedTuple):
    """How one prediction is read. By default it is taken as it lies; the checks decide on the rest."""

    takes_other_phase: bool = False  # the file that is named for the other phase
    drops_header: bool = False
    axes: tuple[int, ...] = UNTURNED.axes  # of an array whose order is open
    by_position: bool = False
    correction: Correction | None = None
    is_suspect: bool = False  # so it is looked into however well it scores
    is_rejected: bool = False


AS_IT_LIES = Handling()


@dataclass(frozen=True)
class LoadedCase:
    """One run's prediction of one case, beside the reference."""

    case: Case
    place: Place
    truth: Truth
    reading: Reading  # before its handling
    prediction: Segmentation | None  # after it; None if the case is missing or invalid
    unread: Status | None = None
    handling: Handling = AS_IT_LIES
    file: Stored | None = None
    is_phase_guessed: bool = False

    @cached_property
    def pair(self) -> Comparison:
        """Only for a reference with labels. A case that was not read is blank."""
        reference = self.truth.segmentation
        assert reference
        pair = self.beside_truth(self.prediction or reference.with_labels(blank_map(reference.grid)))
        return replace(pair, probabilities=self.probabilities) if self.probabilities else pair

    @cached_property
    def probabilities(self) -> "Probabilities | None":
        """After its handling. Those that would have to be resampled are given up."""
        found, handling = self.reading.probabilities, self.handling
        if not (found and self.prediction) or handling.by_position:
            return None
        transform, codes = handling.correction or Correction()
        if codes and not self.prediction.is_plain:
            return None
        found = found._replace(terms=[found.terms[code - 1] for code in codes] or found.terms)
        return found.each(AxisTransform(handling.axes, ()).apply).each(transform.apply)

    @cached_property
    def dice(self) -> float:
        return mean_dice(self.pair.overlaps)

    def beside_truth(self, prediction: Segmentation) -> Comparison:
        assert self.truth.segmentation
        return Comparison(prediction.as_judged_by(self.truth.segmentation), self.truth.segmentation)

    def dice_of(self, prediction: Segmentation) -> float:
        """The mean Dice that another prediction would score."""
        return mean_dice(self.beside_truth(prediction).overlaps)


def loader_of_runs(options: ReadingOptions) -> Loader:
    return Loader(options.run_labels, options.seeks_probabilities)


def load_truths(
    task: PatientTask, options: ReadingOptions, of_runs: Loader | None = None
) -> dict[Case, Truth]:
    """Raises `UnusableReferenceError` for a file that cannot be read."""
    truths, loader = {}, Loader(options.reference_labels)
    for case, source in task.references.items():
        truth = read_truth(source, loader, options, task.has_labels)
        if truth.may_be_cropped and truth.segmentation:
            files = (of_run.get(case) for of_run in task.predictions.values())
            truth = uncropped(truth, _grids_of(files, truth, of_runs or Loader(options.run_labels)))
        truths[case] = truth._replace(view=task.patient.view)
    return truths


def _grids_of(files: Iterable[Stored | Status | None], truth: Truth, loader: Loader) -> Iterator[Grid]:
    for file in files:
        with suppress(Refusal):
            if isinstance(file, Stored) and (header := loader.load(file, truth.grid).header):
                yield header.grid


def load_run(
    run: str,
    task: PatientTask,
    truths: Mapping[Case, Truth],
    options: ReadingOptions,
    handlings: Mapping[RunCase, Handling],
    loader: Loader | None = None,
) -> dict[Case, LoadedCase]:
    """A file that cannot be read raises nothing: its reading has the problem."""
    loaded, files, loader = {}, task.predictions[run], loader or loader_of_runs(options)
    for case in files:
        handling = handlings.get((run, case), AS_IT_LIES)
        file = files[case.other_phase if handling.takes_other_phase else case]
        place = Place(run, task.patient.name, case.phase)
        if isinstance(file, Status):
            loaded[case] = LoadedCase(case, place, truths[case], Reading(None, []), None, file)
            continue
        try:
            reading = reading_of(loader.load(file, truths[case].grid), truths[case], handling, options)
        except Refusal as refusal:
            reading = Reading(None, [refusal.problem])
        found = handled(case, place._replace(file=file.path), truths[case], reading, handling, options)
        loaded[case] = replace(found, file=file, is_phase_guessed=run in task.guessed_phases)
    return loaded


def reading_of(volume: Volume, truth: Truth, handling: Handling, options: ReadingOptions) -> Reading:
    """Raises `Refusal` for what is no label map."""
    volume = replace(volume, header=None, axes_are_known=False) if handling.drops_header else volume
    return prediction_of(volume, truth, options)


def handled(
    case: Case, place: Place, truth: Truth, reading: Reading, handling: Handling, options: ReadingOptions
) -> LoadedCase:
    """What has been read, after its handling and --keep-largest."""
    prediction = reading.segmentation
    if prediction is None or handling.is_rejected:
        return LoadedCase(case, place, truth, reading, None, Status.INVALID, handling)
    if handling.axes != UNTURNED.axes:
        prediction = reordered(reading, truth, handling.axes)
    elif handling.by_position and reading.as_saved:
        prediction = fitted(reading.as_saved, truth, Resampling.WORLD)
    if handling.correction:
        prediction = handling.correction.apply(prediction)
    if options.keep_largest:
        prediction = prediction.largest_kept(options.keep_largest)
    return LoadedCase(case, place, truth, reading, prediction, None, handling)


def reordered(reading: Reading, truth: Truth, axes: tuple[int, ...]) -> Segmentation:
    """On the truth's grid, had its axes been read in this order."""
    as_saved = reading.as_saved or reading.segmentation
    assert as_saved
    return fitted(Correction(AxisTransform(axes, ())).apply(as_saved), truth, reading.resampling)
