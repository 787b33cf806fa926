"""A study: all label maps of one subject on one side. Checks and measures see nothing else of the files."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from acdc_score.core.comparison import Comparison, mean_dice
from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.keys import Key, Scan, Status
from acdc_score.core.labels import Labels
from acdc_score.core.patients import Patient
from acdc_score.core.probabilities import Probabilities
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.volumes import Header
from acdc_score.formats.assembly import Stored
from acdc_score.geometry.grids import Grid, LabelMap, blank_map
from acdc_score.loading.orientation import UNTURNED, AxisTransform
from acdc_score.options.steps import Resampling
from acdc_score.structs import Struct, field, replace


class Correction(NamedTuple):
    """How to correct a prediction: a flip or transpose of its axes, and a mapping of its label values."""

    transform: AxisTransform = UNTURNED
    codes: tuple[int, ...] = ()  # for each of the reference's codes from 1, the one that the file has for it

    def apply(self, prediction: Segmentation) -> Segmentation:
        moved = self.transform.moved(prediction.labels)
        recoded = np.arange(256, dtype=np.uint8)
        recoded[list(self.codes)] = range(1, len(self.codes) + 1)
        return prediction.with_labels(
            LabelMap(moved.grid, moved.corner, np.asfortranarray(recoded[moved.codes]))
        )


class Handling(Struct, frozen=True):
    """How one prediction is read. By default it is taken as it lies; the checks decide on the rest."""

    takes_other_phase: bool = False  # the file that is named for the other phase
    drops_header: bool = False
    axes: tuple[int, ...] = UNTURNED.axes  # of an array whose order is open
    by_position: bool = False
    correction: Correction | None = None
    is_suspect: bool = False  # so it is looked into however well it scores
    is_rejected: bool = False


AS_IT_LIES = Handling()


class LoadedMap(Struct, frozen=True):
    """One frame of a study, of a run or of the reference, and how it was read."""

    # As it counts. A prediction lies on the reference's grid, or without one on its own.
    segmentation: Segmentation | None = None
    header: Header | None = None  # as its file has it, whatever --spacing says
    problems: Sequence[Problem] = ()
    labels: Labels | None = None  # None if its file names its structures
    file: Stored | None = None
    image: Stored | None = None  # that it was drawn on
    unread: Status | None = None  # why a prediction has no segmentation: MISSING or INVALID
    as_saved: Segmentation | None = None  # on its own grid, if it was moved to another
    is_blank: bool = False  # it has no value but 0
    is_placed: bool = False  # by its position alone, as DICOM is
    may_be_cropped: bool = False
    has_stated_spacing: bool = False  # --spacing gave its voxel size
    has_default_labels: bool = False  # nothing said what its values mean
    remarks: Sequence[Problem | Note] = ()  # see `Volume`
    # Only a prediction has these.
    handling: Handling = AS_IT_LIES
    as_read: Segmentation | None = None  # before its handling and --keep-largest
    resampling: Resampling | None = None  # how it came to the reference's grid, unless by index
    order_is_open: bool = False  # no header says which axis is which
    is_transposed: bool = False  # it is refused, but its axes would fit in another order
    is_phase_guessed: bool = False
    plain_for_itk: bool = True
    rival_arrays: tuple[str, ...] = ()
    channels: str = ""  # the kind of those that came with it
    probabilities: Probabilities | None = None  # if they were sought, and it was not resampled

    @property
    def grid(self) -> Grid | None:
        """That of its header."""
        return self.header.grid if self.header else None


class Cycle(Struct, frozen=True):
    """The timing of one scan's frames. A run beside labels takes the reference's."""

    phases: Mapping[str, int]  # the frames of ED and ES, as far as they are known
    n_frames: int | None = None  # None if there are only the files of ED and ES
    header: Header | None = None  # which may give the time step
    path: str = ""  # of this side's series


class Study(Struct):
    """One subject on one side. Where cycles are followed, ED and ES also stand under their numbers."""

    patients: dict[Scan, Patient] = field(default_factory=dict)
    maps: dict[Key, LoadedMap] = field(default_factory=dict)
    cycles: dict[Scan, Cycle] = field(default_factory=dict)  # of the scans whose every frame is read
    table_rows: dict[Scan, Mapping[str, float]] = field(default_factory=dict)  # if it is a table of volumes
    findings: list[Finding] = field(default_factory=list)  # about its files; they name no run
    passed_over: dict[Scan, Sequence[int]] = field(default_factory=dict)  # see `FoundPhases`

    @property
    def cases(self) -> list[Key]:
        """The keys of its named frames."""
        return [key for key in self.maps if isinstance(key.frame, str)]

    def frames_of(self, scan: Scan) -> dict[int, LoadedMap]:
        of_scan = (key for key in self.maps if key.scan == scan)
        return {key.frame: self.maps[key] for key in of_scan if isinstance(key.frame, int)}


class Case:
    """One frame of a run's study, beside the same frame of the reference's."""

    def __init__(self, key: Key, run_study: Study, reference_study: Study) -> None:
        self.key, self._studies = key, (run_study, reference_study)
        self.run_map, self.reference_map = run_study.maps[key], reference_study.maps.get(key, LoadedMap())
        self.prediction = self.run_map.segmentation  # None if it is missing or invalid
        self.reference = self.reference_map.segmentation  # None without labels
        self.patient = reference_study.patients[key.scan]

    @property
    def other_phase(self) -> "Case | None":
        key = self.key.other_phase
        return Case(key, *self._studies) if key != self.key and key in self._studies[0].maps else None

    @cached_property
    def pair(self) -> Comparison:
        """Only beside labels. A prediction that was not read scores as a blank one does."""
        assert self.reference
        pair = self.beside_reference(
            self.prediction or self.reference.with_labels(blank_map(self.reference.grid))
        )
        return replace(pair, probabilities=self.run_map.probabilities) if self.run_map.probabilities else pair

    @property
    def judged(self) -> Segmentation | None:
        """The prediction without what it draws where the reference does not know what lies there."""
        is_beside_labels = self.prediction and self.reference and self.prediction is not self.reference
        return self.pair.prediction if is_beside_labels else self.prediction

    @cached_property
    def dice(self) -> float:
        return mean_dice(self.pair.overlaps)

    def beside_reference(self, prediction: Segmentation) -> Comparison:
        assert self.reference
        return Comparison(prediction.as_judged_by(self.reference), self.reference)

    def dice_of(self, prediction: Segmentation) -> float:
        """The mean Dice that another prediction would score."""
        return mean_dice(self.beside_reference(prediction).overlaps)
