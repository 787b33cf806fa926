"""Body surface from a table: by its columns of height and weight, or by one of its own."""

import re
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from acdc_score.core.labels import squeezed
from acdc_score.core.patients import MOST_HEIGHT_M, body_mass_index, body_surface_m2, is_a_body
from acdc_score.core.text import finite_number, marks_no_value
from acdc_score.formats.tables.sheets import SheetError, SheetRow
from acdc_score.formats.tables.volume_columns import plain

HEIGHT, WEIGHT, SURFACE = "height", "weight", "body surface"
_NAMES = {
    HEIGHT: r"(patient(.?s)?|body|standing)?[ _.-]*(height|ht|stature)"
    r"|(patient(.?s)?|body)[ _.-]*(size|length)",
    WEIGHT: r"(patient(.?s)?|body)?[ _.-]*(weight|wt)|body[ _.-]*mass",
    SURFACE: r"bsa|body[ _.-]*surface([ _.-]*area)?",
}
# Each unit, with the factor that turns it into cm, kg or square metres.
_UNITS = {
    HEIGHT: {
        "cm|centimet(er|re)s?": 1,
        "m|met(er|re)s?": 100,
        "mm": 0.1,
        "in|inch(es)?": 2.54,
        "ft|feet|foot": 30.48,
    },
    WEIGHT: {"kgs?|kilo(gram)?s?": 1, "g|grams?": 1e-3, "lbs?|pounds?": 0.45359237, "st|stones?": 6.35029318},
    SURFACE: {"m2|sqm": 1, "cm2": 1e-4},
}
_FORMULA = re.compile("mosteller|dubois|haycock")
_CELL = re.compile(r"([-+.,0-9]+) ?(\D.*)?")
_FEET_AND_INCHES = re.compile(r"""([0-9]) ?(?:['\u2019\u2032]|ft) ?([0-9.]+)? ?(?:["\u201d\u2032']+|in)?""")
_SURFACES_M2 = (0.1, 4)
_MOST_USUAL_BMI = 42  # pounds that are taken for kilograms make a lean cohort's median 44
_NAME_THE_UNIT = "Correct it, or name the unit in the heading, as in height (in) or weight (lb)."


class Bodies(NamedTuple):
    """What a table says of its patients' size."""

    surfaces_m2: Mapping[int, float]  # by the number of the line
    columns: Mapping[str, str]  # what each that was used is taken for


class _Column(NamedTuple):
    name: str
    kind: str
    unit: str  # empty unless the heading or a row of units names one

    def read(self, line: SheetRow, file: str) -> tuple[float | None, bool]:
        """The cell in cm, kg or square metres, and whether its unit was named. 0 stands for a blank."""
        cell = plain(line(self.name))
        if not cell.strip("-\u2013?") or marks_no_value(cell):
            return None, True
        if self.kind == HEIGHT and (feet := _FEET_AND_INCHES.fullmatch(line(self.name).lower())):
            return 30.48 * int(feet[1]) + 2.54 * (finite_number(feet[2] or "") or 0), True
        match = _CELL.fullmatch(cell)
        number, unit = (
            (finite_number(match[1]), squeezed(match[2] or "") or self.unit) if match else (None, "")
        )
        if number is None or (factor := _factor(self.kind, unit) if unit else 1) is None:
            seen = "{file}, line {line}: the {kind} in the column {column} is no number with a known unit"
            raise SheetError(
                seen, _NAME_THE_UNIT, file=file, line=line.number, kind=self.kind, column=self.name
            )
        is_in_metres = self.kind == HEIGHT and not unit and number <= MOST_HEIGHT_M
        return number * (100 if is_in_metres else factor) or None, bool(unit)


def _factor(kind: str, unit: str) -> float | None:
    return next((factor for names, factor in _UNITS[kind].items() if re.fullmatch(names, unit)), None)


def _column_of(kind: str, headings: Sequence[str], units: SheetRow | None, file: str) -> _Column | None:
    """Words after the name must be a unit or stand in brackets, so `weight loss` is no weight."""
    columns = []
    for heading in headings:
        if match := re.fullmatch(rf"(?:{_NAMES[kind]})(?P<rest>.*)", plain(heading)):
            unit = _FORMULA.sub("", squeezed(re.sub(r"(?<![a-z])in[ _]+(?=[a-z])", "", match["rest"])))
            if not unit or _factor(kind, unit) or re.match(r" *[(\[]", match["rest"]):
                columns.append(
                    _Column(heading, kind, unit or squeezed(plain(units(heading) if units else "")))
                )
    if columns[1:]:
        seen = "In {file}, each of {columns:few} could be the {kind}"
        raise SheetError(seen, "Keep one.", file=file, columns=[each.name for each in columns], kind=kind)
    return next(iter(columns), None)


def bodies_in(
    headings: Sequence[str], lines: Sequence[SheetRow], file: str, units: SheetRow | None = None
) -> Bodies:
    """A stated surface counts before height and weight, and either of those alone counts for nothing.

    `units` is a row that holds the columns' units. Raises `SheetError`, whose message has no value in it.
    """
    height, weight, surface = (_column_of(kind, headings, units, file) for kind in _NAMES)
    surfaces_m2 = _by_height_and_weight(height, weight, lines, file) if height and weight else {}
    for line in lines:
        if surface and (stated_m2 := surface.read(line, file)[0]):
            if not _SURFACES_M2[0] <= stated_m2 <= _SURFACES_M2[1]:
                seen = "{file}, line {line}: its {column} fits no person, in square metres"
                raise SheetError(seen, "Correct it.", file=file, line=line.number, column=surface.name)
            surfaces_m2[line.number] = stated_m2
    used = (height, weight, surface) if height and weight else (surface,)
    return Bodies(surfaces_m2, {column.name: column.kind for column in used if column})


def _by_height_and_weight(
    height: _Column, weight: _Column, lines: Sequence[SheetRow], file: str
) -> dict[int, float]:
    surfaces_m2, unnamed_bmis = {}, []
    for line in lines:
        (height_cm, _), (weight_kg, is_named) = height.read(line, file), weight.read(line, file)
        if height_cm and weight_kg:
            if not is_a_body(height_cm, weight_kg):
                seen = "{file}, line {line}: its {height} and {weight} fit no person"
                raise SheetError(
                    seen, _NAME_THE_UNIT, file=file, line=line.number, height=height.name, weight=weight.name
                )
            surfaces_m2[line.number] = body_surface_m2(height_cm, weight_kg) or 0
            unnamed_bmis += [] if is_named else [body_mass_index(height_cm, weight_kg)]
    if unnamed_bmis and median(unnamed_bmis) > _MOST_USUAL_BMI:
        seen = "In {file}, the column {column} names no unit, and looks like pounds"
        raise SheetError(seen, "Call it weight (lb) or weight (kg).", file=file, column=weight.name)
    return surfaces_m2
