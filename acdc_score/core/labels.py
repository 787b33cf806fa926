"""Which label values make up each structure, and what others call the structures."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from acdc_score.core.keys import HEART, LV, MYO, RV
from acdc_score.core.text import Word, folded
from acdc_score.structs import Struct

MOST_CODES = 250  # a voxel's code is one byte
COLOUR = 1 << 24  # is added to 0xRRGGBB, so that a colour is a label value unlike any number


def value_text(value: float) -> str:
    """A label value as --labels takes it."""
    return f"#{int(value) - COLOUR:06x}" if COLOUR < value < 2 * COLOUR else f"{value:.10g}"


class Labels(Struct, frozen=True):
    """Which of a file's values make up each structure. Structures may share values."""

    structures: tuple[str, ...]
    values: tuple[tuple[int, ...], ...]  # per structure
    background: tuple[int, ...] = ()  # beside 0
    ignored: tuple[int, ...] = ()
    # nnU-Net's, per channel of its output: the region's values, and the one that is painted for it.
    regions: tuple[tuple[tuple[int, ...], int], ...] = ()

    @classmethod
    def of(
        cls, values: Mapping[str, Iterable[int]], background: Iterable[int] = (), ignored: Iterable[int] = ()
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
        return ",".join(
            f"{name.lower()}={'+'.join(map(value_text, values))}" for values, name in entries if values
        )

    @property
    def has_colours(self) -> bool:
        return any(value > COLOUR for value in self.scored_values)


_LEFT, _RIGHT = (
    f"({side[0]}v|({side}|{side[0]}t?)(cardiac)?ventric(le|ular)|(heart)?ventricle({side}|{side[0]}t?))"
    for side in ("left", "right")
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
    """Whether a segment's name means the inner contour of the LV's wall."""
    return re.fullmatch(_ENDOCARDIUM, squeezed(name)) is not None


def is_epicardium(name: str) -> bool:
    """Whether a segment's name means the outer contour of the LV's wall."""
    return re.fullmatch(_EPICARDIUM, squeezed(name)) is not None


def is_other_anatomy(name: str) -> bool:
    """Whether a name that matches no structure plainly means something else."""
    text = folded(name)
    return bool(
        usual_structure(name) or (re.search(_OTHER_ANATOMY, text) and not re.search("ventric|myo", text))
    )


class Piece(Word):
    """Of what --keep-largest keeps the largest piece."""

    HEART = "heart"
    STRUCTURE = "structure"
