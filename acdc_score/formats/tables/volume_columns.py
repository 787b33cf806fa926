"""What a column of a table of volumes holds, from its heading."""

import re
import unicodedata
from typing import NamedTuple

from acdc_score.core.labels import squeezed

_SIDES = {
    "lv": "leftventric(le|ular)|lv",
    "rv": "rightventric(le|ular)|rv",
    "myo": "myo(cardi(al|um))?",
}
_ED, _ES, _VOLUME = "(ed|(end)?diastol(e|ic)|dia)", "(es|(end)?systol(e|ic)|sys)", "v(ol(ume)?)?"
_QUANTITIES = {
    "edv": f"{_ED}{_VOLUME}|{_VOLUME}{_ED}|diastole",
    "esv": f"{_ES}{_VOLUME}|{_VOLUME}{_ES}|systole",
    "sv": "sv|strokevol(ume)?",
    "ef": "ef|ejectionfraction",
    "mass": f"{_ED}?m(ass)?|m(ass)?{_ED}",
}
# Each with what it is in ml, g or %.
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
    measure: str  # as in patients.csv. Those that end in _bsa are per square metre
    scale: float = 1.0
    unit: str = ""  # as the heading has it

    @property
    def is_ejection_fraction(self) -> bool:
        return self.measure.endswith("_ef")

    @property
    def units(self) -> list[str]:
        """Those that its cells may repeat."""
        plain = self.unit or ("%" if self.is_ejection_fraction else "g" if "mass" in self.measure else "ml")
        return [f"{plain}/m2"] if self.measure.endswith("_bsa") else [plain]


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def meaning_of(heading: str) -> Meaning | None:
    """None for a heading that says anything more, such as a normal range or a value per metre of height."""
    text, n_indexed = _PER_M2.subn(" ", plain(heading))
    unit = found[1] if (found := _UNIT.search(text.rstrip("_ "))) else ""
    words = squeezed(text[: found.start()] if found else text)
    sides = []
    for side, names in _SIDES.items():
        # In `volv` and `edvlv` the letters are no side, or only the last are.
        words, n_found = re.subn(
            rf"(?:^|(?<=^i))({names})|({names})(?=i?\Z)|(?<=vol)({names})|(?<=ed|es)({names})",
            "",
            words,
            count=1,
        )
        sides += [side] * n_found
    for quantity, names in _QUANTITIES.items():
        if spelt := re.fullmatch(f"(?:{names})(?P<i>i)?|(?P<first>i)(?:{names})", words):
            units = _UNITS.get(quantity, _UNITS["volume"])
            is_indexed = bool(n_indexed or spelt["i"] or spelt["first"])
            side = "myo" if quantity == "mass" or "myo" in sides else sides[0] if sides else "lv"
            is_sound = not ("rv" in sides and (side == "myo" or "lv" in sides)) and (sides or len(words) > 1)
            if (
                is_sound
                and unit in ("", *units)
                and not (side == "myo" and quantity in ("sv", "ef"))
                and not (is_indexed and quantity == "ef")
            ):
                return Meaning(f"{side}_{quantity}{'_bsa' if is_indexed else ''}", units.get(unit, 1.0), unit)
    return None
