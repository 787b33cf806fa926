"""The file of --normal, and which of its ranges fits each patient."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.findings import Note
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import NO_LEVEL, Scan
from acdc_score.core.labels import squeezed
from acdc_score.core.measures import MEASURES, NormalRange
from acdc_score.core.patients import Patients
from acdc_score.core.text import finite_number, folded, marks_no_value
from acdc_score.formats.tables.sheets import Sheet, SheetError, SheetRow, parse_sheet, read_text
from acdc_score.formats.tables.volume_columns import meaning_of
from acdc_score.structs import replace

_SEX = re.compile(r"(patient\W?s?[ _]?)?(sex|gender)")
_AGE = re.compile(
    r"(patient\W?s?[ _]?)?age([ _]at[ _](scan|imaging|mri|exam|visit))?"
    r"[ _(\[]*((in[ _])?(y|yrs?|years))?[)\]]?"
)
_HEADINGS = {
    "measure": re.compile("measure(ment)?s?|parameter"),
    "sex": _SEX,
    "age_from": re.compile("age[ _.-]*(from|min)|min[ _.-]*age"),
    "age_to": re.compile("age[ _.-]*(to|max)|max[ _.-]*age"),
    "low": re.compile("low(er)?([ _]limit)?"),
    "high": re.compile("(high|upper)([ _]limit)?"),
}
_SEXES = {"m": "m|males?|m[ae]n", "f": "f|females?|w|wom[ae]n", "": "|any(one)?|all|both|-|\\*"}
_NEITHER = re.compile("o|other|u|unknown|d|diverse|x|intersex|non-?binary|\\?")  # which only a blank sex fits
_YEARS = re.compile(r" ?(y|yrs?|years?)\Z", re.IGNORECASE)


class NormalRanges(NamedTuple):
    """The range that fits each patient, and what there is to say of the file."""

    by_measure: Mapping[str, Mapping[Scan, NormalRange]]  # it has each measure of the file
    notes: Sequence[Note]
    age_column: str  # of the metadata


def read_normal_ranges(
    path: Path, metadata: Mapping[str, Mapping[Scan, str]], patients: Patients, scans: Collection[Scan]
) -> NormalRanges:
    """`metadata` holds its cells by column. Raises `SheetError`, also if two ranges fit one patient."""
    file, sheet = path.name, _sheet(path)
    ranges = [_range(line, file) for line in sheet.lines]
    needs_age = any(not replace(each, sex="").fits("", math.nan) for each in ranges)
    sex_column = _column(metadata, _SEX, "sex", file) if any(each.sex for each in ranges) else ""
    age_column = _column(metadata, _AGE, "age", file) if needs_age else ""
    named, people = {each.sex for each in ranges} | set(_SEXES), {}
    for scan in scans:
        sex, age = (
            metadata[name][scan].replace(NO_LEVEL, "") if name else "" for name in (sex_column, age_column)
        )
        if _sex(sex) not in named and not _NEITHER.fullmatch(folded(sex)):
            seen = "The metadata gives {patient} the sex {sex!r}, which no range of {file} has"
            raise SheetError(seen, "Write F and M in both files.", patient=patients[scan], sex=sex, file=file)
        if (
            (years := finite_number(_YEARS.sub("", age)) if age else math.nan) is None
            or years < 0
            or years > 130
        ):
            seen = "The metadata gives {patient} the age {age!r}"
            raise SheetError(seen, "Write it in years, or leave it blank.", patient=patients[scan], age=age)
        people[scan] = _sex(sex), years
    by_measure: dict[str, dict[Scan, NormalRange]] = {}
    alike = group_by(people, people.__getitem__)
    for measure, of_measure in group_by(ranges, lambda each: each.measure).items():
        by_measure[measure] = {}
        for (sex, years), members in alike.items():
            fitting = _fitting(of_measure, sex, years)
            if fitting[1:]:
                seen = "In {file}, the lines {lines:few} each give a range of {measure} that fits {patient}"
                advice = (
                    "Both ages of a range are inside it, and a blank is anyone: let the ranges not overlap."
                )
                lines = [each.line for each in fitting]
                raise SheetError(
                    seen, advice, file=file, lines=lines, measure=measure, patient=patients[members[0]]
                )
            by_measure[measure] |= dict.fromkeys(members, fitting[0]) if fitting else {}
    unused = [name for name in sheet.columns if name not in _HEADINGS]
    notes = [Note("Not used in {file}: {columns:few 12}.", file=file, columns=unused)] if unused else []
    return NormalRanges(by_measure, notes, age_column)


def _fitting(ranges: Sequence[NormalRange], sex: str, years: float) -> list[NormalRange]:
    """Someone of 59.5 is 59, unless a range holds 59.5 itself."""
    exactly, by_whole_years = (
        [each for each in ranges if each.fits(sex, age)] for age in (years, years // 1)
    )
    return exactly or by_whole_years


def _sheet(path: Path) -> Sheet:
    def parsed(text: str) -> Sheet | None:
        needed = [_HEADINGS[name] for name in ("measure", "low", "high")]
        return parse_sheet(
            text, path.name, lambda cells: all(any(map(name.fullmatch, cells)) for name in needed)
        )

    sheet = parsed(read_text(path, parsed))
    for name, others in _HEADINGS.items():
        sheet = sheet and sheet.calling(name, others, path.name)
    # A column of sex or age may be left out. One that is misspelt must not make its ranges anyone's.
    if not (sheet and sheet.lines) or (
        set(_HEADINGS) - set(sheet.columns) and set(sheet.columns) - set(_HEADINGS)
    ):
        seen = "{file} needs the columns {columns:few 6}, and a row per range"
        raise SheetError(seen, file=path.name, columns=list(_HEADINGS))
    return sheet


def _range(line: SheetRow, file: str) -> NormalRange:
    def refusal(fault: str, advice: str, column: str) -> SheetError:
        seen = "{file}, line {line}: its {column} {cell!r} " + fault
        return SheetError(seen, advice, file=file, line=line.number, column=column, cell=line(column))

    def ends(*columns: str) -> Iterator[float]:
        for column, blank in zip(columns, (-math.inf, math.inf), strict=True):
            is_blank = not line(column).strip("-") or marks_no_value(line(column))
            if (number := blank if is_blank else finite_number(line(column))) is None:
                raise refusal("is no number", "Write a plain number, or leave it blank.", column)
            yield number

    (age_from, age_to), (low, high) = ends("age_from", "age_to"), ends("low", "high")
    measure, scale = next((name for name in MEASURES if squeezed(name) == squeezed(line("measure"))), ""), 1.0
    if not measure and re.fullmatch(r"\w+_volume", line("measure"), re.IGNORECASE):
        measure = folded(line("measure"))
    elif not measure:
        if not (meaning := meaning_of(line("measure"))):
            raise refusal(
                "is unknown", "Name it as measures.csv does, such as lv_ef or lv_edv_bsa.", "measure"
            )
        measure, scale = meaning.measure, meaning.scale
    if age_from > age_to:
        raise refusal("is above its age_to", "Exchange them.", "age_from")
    if low > high or (math.isinf(low) and math.isinf(high)):
        raise refusal("and its high give no range", "Give a limit, or two with the lower first.", "low")
    if measure.endswith("_ef") and all(abs(end) <= 1 for end in (low, high) if math.isfinite(end)):
        raise refusal("has limits that look like shares of 1", "Write them in percent.", "measure")
    return NormalRange(line.number, measure, _sex(line("sex")), age_from, age_to, low * scale, high * scale)


def _sex(cell: str) -> str:
    text = "" if marks_no_value(cell) else folded(cell).removesuffix(".0")
    return next((sex for sex, names in _SEXES.items() if re.fullmatch(names, text)), text)


def _column(metadata: Collection[str], heading: re.Pattern[str], name: str, file: str) -> str:
    columns = [name] if name in metadata else unique(filter(heading.fullmatch, metadata))
    if len(columns) != 1:
        seen = "The ranges of {file} go by {name}, so they need --metadata with one column called {name}"
        raise SheetError(seen, file=file, name=name)
    return columns[0]
