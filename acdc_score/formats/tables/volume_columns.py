"""What a column of a table of volumes holds, from its heading."""

import re
import unicodedata
from typing import NamedTuple

from acdc_score.core.labels import squeezed

_SIDES = {"lv": "leftventric(le|ular)|lv", "rv": "rightventric(le|ular)|rv", "myo": "myo(cardi(al|um))?"}
_ED, _ES, _VOLUME = "(ed|(end)?diastol(e|ic)|dia)", "(es|(end)?systol(e|ic)|sys)", "v(ol(ume)?)?"
_QUANTITIES = {
    "edv": f"{_ED}{_VOLUME}|{_VOLUME}{_ED}|diastole",
    "esv": f"{_ES}{_VOLUME}|{_VOLUME}{_ES}|systole",
    "sv": "sv|strokevol(ume)?",
    "ef": "ef|ejectionfraction",
    "mass": f"{_ED}?m(ass)?|m(ass)?{_ED}",
}
# Each unit, with the factor that turns it into ml, g or %.
_UNITS = {
    "volume": {"ml": 1.0, "cc": 1.0, "ccm": 1.0, "cm3": 1.0, "mm3": 1e-3, "ul": 1e-3, "μl": 1e-3, "l": 1e3},
    "mass": {"g": 1.0, "gr": 1.0, "gram": 1.0, "grams": 1.0, "mg": 1e-3},
    "ef": {"%": 1.0, "percent": 1.0, "pct": 1.0},
}
_PER_M2 = re.compile(r"(/|per|_| )\s*\(?(m\W{0,2}2|m-2|sqm|bsa)(?![a-z])|(?<![a-z])bsa|index(ed)?|idx")
_UNIT = re.compile(
    r"(?:^|(?<=[^a-z])|(?=%))(?:in "
    rf")?({'|'.join(unit for units in _UNITS.values() for unit in units)})(?![a-z0-9])\W*\Z"
)


class Meaning(NamedTuple):
    """The measure in a column, and the factor that turns its numbers into ml, g or %."""

    measure: str  # as in patients.csv. Those that end in _bsa are per square metre
    scale: float = 1.0
    unit: str = ""  # as the heading has it
    names_side: bool = True  # if not, the LV is only assumed

    @property
    def is_ejection_fraction(self) -> bool:
        return self.measure.endswith("_ef")

    @property
    def units(self) -> list[str]:
        """The units that may follow the number in a cell."""
        plain = self.unit or ("%" if self.is_ejection_fraction else "g" if "mass" in self.measure else "ml")
        return [f"{plain}/m2"] if self.measure.endswith("_bsa") else [plain]


def plain(text: str) -> str:
    """Trimmed, in lower case, and with letters such as a superscript 2 in their plain form."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def meaning_of(heading: str) -> Meaning | None:
    """What a heading such as `LVEDV (ml)` means.

    None if it names no measure, or says anything more, such as a normal range or a value per metre of height.
    """
    text, n_indexed = _PER_M2.subn(" ", plain(heading))
    unit = unit_match[1] if (unit_match := _UNIT.search(text.rstrip("_ "))) else ""
    words = squeezed(text[: unit_match.start()] if unit_match else text)
    sides = []
    for side, names in _SIDES.items():
        # Letters count as a side only at either end, or after "vol", "ed" or "es".
        pattern = rf"(?:^|(?<=^i))({names})|({names})(?=i?\Z)|(?<=vol)({names})|(?<=ed|es)({names})"
        words, n_found = re.subn(pattern, "", words, count=1)
        sides += [side] * n_found
    for quantity, names in _QUANTITIES.items():
        if spelt := re.fullmatch(f"(?:{names})(?P<i>i)?|(?P<first>i)(?:{names})", words):
            units = _UNITS.get(quantity, _UNITS["volume"])
            is_indexed = bool(n_indexed or spelt["i"] or spelt["first"])
            side = "myo" if quantity == "mass" or "myo" in sides else sides[0] if sides else "lv"
            is_clear = not ("rv" in sides and (side == "myo" or "lv" in sides)) and (sides or len(words) > 1)
            is_absurd = (side == "myo" and quantity in ("sv", "ef")) or (is_indexed and quantity == "ef")
            if is_clear and not is_absurd and unit in ("", *units):
                measure = f"{side}_{quantity}{'_bsa' if is_indexed else ''}"
                return Meaning(measure, units.get(unit, 1.0), unit, bool(sides))
    return None
