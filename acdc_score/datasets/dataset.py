"""A data set as a value: its structures, phases, clinical measures and published figures."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from acdc_score.core.findings import Note
from acdc_score.core.keys import MYO, PHASES, SINGLE, Key
from acdc_score.core.labels import Labels, is_other_anatomy
from acdc_score.core.measures import ATRIA, CHALLENGE_MEASURES, INFARCT, MEASURES, Measure, volume_name
from acdc_score.core.views import VIEWS
from acdc_score.structs import Struct, field, replace


class PublishedEntry(Struct, frozen=True):
    """One entry's or one pair of experts' published figures, by structure and by measure."""

    name: str
    geometric: dict[str, Sequence[float]]  # Dice at ED and ES, then Hausdorff in mm
    clinical: dict[str, Sequence[float]]  # corr, bias, std, mae


class Published(Struct, frozen=True):
    """A challenge's published results, which are shown beside runs on the same cases."""

    cases: frozenset[Key]  # that the figures are for
    heading: str
    entries: tuple[PublishedEntry, ...]  # the best first
    observers: tuple[PublishedEntry, ...]
    note: str
    short_note: str  # for when only the best entry and one pair of experts are shown


class Companion(Struct, frozen=True):
    """A cine of another view, which lies beside each case's file and has labels of its own."""

    view: str
    pattern: str  # in the name of the case's file
    replacement: str
    labels: Labels


class Names(Struct, frozen=True):
    """How a data set's files are named, where the usual rules do not do."""

    patterns: tuple[str, ...] = ()  # of a run: only the files of the first that matches any count
    reference_pattern: str | None = None  # goes before them in a reference
    without_reference: str = ""  # the note on a reference that has no such file
    images: str | None = None  # matches the paths of images, in any letter case
    views: tuple[str, ...] = VIEWS
    first_frame: int | None = None
    ed_frame: int | None = None  # of every series
    submitted_view: str | None = None  # in the names of its submission form; None if it has no such form
    has_contour_files: bool = False  # as Sunnybrook's
    is_reader: bool = False  # if so, the files are one reader's label maps, be they `_pred` or `_gt`
    telltale: str | None = None  # matches the paths of this data set alone
    companions: tuple[Companion, ...] = ()


class Dataset(Struct, frozen=True, dict=True):
    """All that is particular to a data set: labels, phases, measures, names and published figures."""

    name: str
    labels: Labels
    phases: tuple[str, ...] = PHASES
    measures: Mapping[str, Measure] = field(default_factory=lambda: MEASURES)
    shown_measures: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: CHALLENGE_MEASURES)
    published: Published | None = None
    names: Names = field(default_factory=Names)
    note: Note | None = None  # on how it was read

    @property
    def structures(self) -> tuple[str, ...]:
        return self.labels.structures

    @cached_property
    def possible_measures(self) -> dict[str, Measure]:
        """The measures whose structure and phases the data set has. The atria may have files of their own."""
        return {
            name: measure
            for name, measure in self.measures.items()
            if (measure.structure in self.structures or measure.group == ATRIA)
            and set(measure.phases) <= set(self.phases)
        }

    def measures_taken(self, groups: Collection[str]) -> dict[str, Measure]:
        """The possible measures that are always taken, and those of these groups of --measures."""
        possible = self.possible_measures
        return {name: measure for name, measure in possible.items() if measure.group in ("", *groups)}

    def with_thresholds(self, lines: Collection[tuple[str, float]]) -> "Dataset":
        """The data set with these (measure, threshold) pairs in place of those measures' usual ones."""
        changed = {
            name: replace(measure, thresholds=tuple(sorted({line for of, line in lines if of == name})))
            for name, measure in self.measures.items()
            if name in dict(lines)
        }
        return replace(self, measures={**self.measures, **changed}) if changed else self

    def with_volumes(self) -> "Dataset":
        """The data set with each structure's volume as a measure, for cases that have no phase."""
        volumes = {
            volume_name(name): Measure(
                f"{name} volume", "Volume", "ml", name, (SINGLE,), may_be_zero=not is_other_anatomy(name)
            )
            for name in self.structures
        }
        shown: dict[str, tuple[str, ...]] = {measure.structure: (name,) for name, measure in volumes.items()}
        shown[MYO] = (*shown.get(MYO, ()), "infarct_share")
        measures = {name: measure for name, measure in self.measures.items() if name not in volumes}
        if not set(INFARCT) & set(self.structures):
            measures.pop("infarct_share", None)
        return replace(self, measures=volumes | measures, shown_measures=shown)

    def measures_shown_for(self, *structures: str) -> list[str]:
        possible = self.possible_measures
        shown = (name for structure in structures for name in self.shown_measures.get(structure, ()))
        return [name for name in shown if name in possible]

    def main_measures(self, structures: Iterable[str] | None = None) -> list[str]:
        """The measures shown for these structures, or for all, then those that --measures can add."""
        shown = self.measures_shown_for(*(self.structures if structures is None else structures))
        return shown + [name for name, measure in self.possible_measures.items() if measure.group]
