"""A data set as a value: its structures, phases, clinical measures and published figures."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from acdc_score.model.cases import HEART, LV, MYO, PHASES, RV, SINGLE, VIEWS, Case
from acdc_score.model.measures import ATRIA, CHALLENGE_MEASURES, INFARCT, MEASURES, Measure, volume_name
from acdc_score.model.text import folded

MOST_CODES = 250  # a voxel's code is one byte


@dataclass(frozen=True)
class Labels:
    """Which of a file's values make up each structure. Structures may share values."""

    structures: tuple[str, ...]
    values: tuple[tuple[int, ...], ...]  # per structure
    background: tuple[int, ...] = ()  # beside 0
    ignored: tuple[int, ...] = ()
    # nnU-Net's, per channel of its output: the region's values, and the one that is painted for it.
    regions: tuple[tuple[tuple[int, ...], int], ...] = ()

    @classmethod
    def of(
        cls,
        values: Mapping[str, Iterable[int]],
        background: Iterable[int] = (),
        ignored: Iterable[int] = (),
    ) -> "Labels":
        """LV, RV and MYO come first, and the others in the order given."""
        names = [name for name in HEART if name in values] + [name for name in values if name not in HEART]
        return cls(
            tuple(names),
            tuple(tuple(sorted(set(values[name]))) for name in names),
            tuple(sorted(set(background) - {0})),
            tuple(sorted(set(ignored))),
        )

    @property
    def by_structure(self) -> dict[str, tuple[int, ...]]:
        return dict(zip(self.structures, self.values, strict=True))

    @property
    def scored_values(self) -> list[int]:
        return sorted({value for values in self.values for value in values})

    def __str__(self) -> str:
        """As --labels takes it."""
        entries = sorted(zip(self.values, self.structures, strict=True))
        entries += [(self.background, "background"), (self.ignored, "ignore")]
        return ",".join(f"{name.lower()}={'+'.join(map(str, values))}" for values, name in entries if values)


class PublishedEntry(NamedTuple):
    name: str
    geometric: dict[str, tuple[float, float, float, float]]  # Dice at ED and ES, then Hausdorff in mm
    clinical: dict[str, tuple[float, float, float, float]]  # corr, bias, std, mae


class Published(NamedTuple):
    cases: frozenset[Case]  # that the figures are for
    heading: str
    entries: tuple[PublishedEntry, ...]  # the best first
    observers: tuple[PublishedEntry, ...]
    note: str
    short_note: str  # for when only the best entry and one pair of experts are shown


class Companion(NamedTuple):
    """A cine of another view, which lies beside each case's file and has labels of its own."""

    view: str
    pattern: str  # in the name of the case's file
    replacement: str
    labels: Labels


class Names(NamedTuple):
    """How a data set's files are named, where the usual rules do not do."""

    patterns: tuple[str, ...] = ()  # of a run: only the files of the first that matches any count
    truth_pattern: str | None = None  # goes before them in a reference
    without_truth: str = ""  # the note on a reference that has no such file
    images: str | None = None  # matches the paths of images, in any letter case
    views: tuple[str, ...] = VIEWS
    first_frame: int | None = None
    ed_frame: int | None = None  # of every series
    submitted_view: str | None = None  # in the names of its submission form; None if it has no such form
    has_contour_files: bool = False  # as Sunnybrook's
    is_reader: bool = False  # if so, the files are one reader's label maps, be they `_pred` or `_gt`
    telltale: str | None = None  # matches the paths of this data set alone
    companions: tuple[Companion, ...] = ()


@dataclass(frozen=True)
class Dataset:
    name: str
    labels: Labels
    phases: tuple[str, ...] = PHASES
    measures: Mapping[str, Measure] = field(default_factory=lambda: MEASURES)
    shown_measures: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: CHALLENGE_MEASURES)
    published: Published | None = None
    names: Names = field(default_factory=Names)
    note: str = ""  # on how it was read

    @property
    def structures(self) -> tuple[str, ...]:
        return self.labels.structures

    @cached_property
    def possible_measures(self) -> dict[str, Measure]:
        """Those whose structure and phases the data set has. The atria may lie in files of their own."""
        return {
            name: measure
            for name, measure in self.measures.items()
            if (measure.structure in self.structures or measure.group == ATRIA)
            and set(measure.phases) <= set(self.phases)
        }

    def measures_taken(self, groups: Collection[str]) -> dict[str, Measure]:
        """The possible ones that are always taken, and those of the groups."""
        return {name: own for name, own in self.possible_measures.items() if own.group in ("", *groups)}

    def with_thresholds(self, lines: Collection[tuple[str, float]]) -> "Dataset":
        """A measure that is named has these lines in place of its own."""
        changed = {
            name: own._replace(thresholds=tuple(sorted({line for of, line in lines if of == name})))
            for name, own in self.measures.items()
            if name in dict(lines)
        }
        return replace(self, measures={**self.measures, **changed}) if changed else self

    def with_volumes(self) -> "Dataset":
        """Data with no phase has the volume of each structure."""
        volumes = {
            volume_name(name): Measure(
                f"{name} volume", "Volume", "ml", name, (SINGLE,), may_be_zero=not is_other_anatomy(name)
            )
            for name in self.structures
        }
        shown: dict[str, tuple[str, ...]] = {own.structure: (name,) for name, own in volumes.items()}
        shown[MYO] = (*shown.get(MYO, ()), "infarct_share")
        measures = {name: own for name, own in self.measures.items() if name not in volumes}
        if not set(INFARCT) & set(self.structures):
            measures.pop("infarct_share", None)
        return replace(self, measures=volumes | measures, shown_measures=shown)

    def measures_shown_for(self, *structures: str) -> list[str]:
        possible = self.possible_measures
        shown = (name for structure in structures for name in self.shown_measures.get(structure, ()))
        return [name for name in shown if name in possible]


_LEFT, _RIGHT = (
    f"({side[0]}v|{side}(cardiac)?ventric(le|ular)|(heart)?ventricle{side})" for side in ("left", "right")
)
_CAVITY = "(cavity|blood(pool)?|bp|lumen)?(of(the)?heart)?"
_ENDO, _EPI = (f"{wall}(card(ium|ial)?)?(contours?|border|surface)?" for wall in ("endo", "epi"))
_ENDOCARDIUM, _EPICARDIUM = (f"(sa)?{_LEFT}?{wall}|{wall}(of(the)?)?{_LEFT}" for wall in (_ENDO, _EPI))
_USUAL_NAMES = {
    LV: f"lvc|cavity|{_ENDOCARDIUM}|((cavity|bloodpool)of(the)?)?{_LEFT}{_CAVITY}",
    RV: f"rvc|(sa)?{_RIGHT}{_ENDO}|{_ENDO}{_RIGHT}|((cavity|bloodpool)of(the)?)?{_RIGHT}{_CAVITY}",
    MYO: f"mlv|lvm|({_LEFT}|heart)?myo(cardium)?(of(the)?{_LEFT})?(of(the)?heart)?",
}
_OTHER_ANATOMY = (
    r"(?<![a-z])(la|ra|ribs?|vena|veins?|heart$)(?![a-z])"
    "|atri|aort|arter|pulmon|valve|lung|liver|spleen|stomach|sternum|vertebra|spin|o?esophag|trachea|background|body|external|papillar"
)


@lru_cache(maxsize=1024)
def squeezed(name: str) -> str:
    """The form in which structures' names are matched: letter case, spaces and punctuation do not count."""
    return re.sub(r"[\W_]+", "", folded(name))


def usual_structure(name: str) -> str | None:
    """LV, RV or MYO, for what others call them."""
    return next((part for part, names in _USUAL_NAMES.items() if re.fullmatch(names, squeezed(name))), None)


def is_endocardium(name: str) -> bool:
    return re.fullmatch(_ENDOCARDIUM, squeezed(name)) is not None


def is_epicardium(name: str) -> bool:
    return re.fullmatch(_EPICARDIUM, squeezed(name)) is not None


def is_other_anatomy(name: str) -> bool:
    """Whether a name that matches no structure plainly means something else."""
    text = folded(name)
    return bool(
        usual_structure(name) or (re.search(_OTHER_ANATOMY, text) and not re.search("ventric|myo", text))
    )
