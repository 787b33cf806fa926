"""What a table says of a column outside its heading: above it, beside it, in its cells or in a name."""

import re
from collections.abc import Iterable, Sequence

from acdc_score.formats.tables.sheets import Sheet, SheetError
from acdc_score.formats.tables.volume_columns import Meaning, meaning_of, plain

_UNIT = re.compile(r"\W*(([mμ]?l|[mk]?g|cm3|mm3|cc|%|mmhg)\W*(m\W?2)?)?\W*")
_AFTER_NUMBER = re.compile(r"[-+.,0-9 ]*[0-9]\s*(\D.*)?")
_CHAMBERS = {
    "lv": r"lv|left[ _-]*ventric\w*|left",
    "rv": r"rv|right[ _-]*ventric\w*|right",
    "atrium": r"[lr]a|(left|right)?[ _-]*atri\w*",
}
_INDEXED = re.compile(
    r"(?<!not )(?<!non-)(?<![a-z])(indexed|(ml|g) ?/ ?m\W?2|(/|per|to|by) ?(bsa|body surface))"
)
_MARK = re.compile("[*†‡#]+")
_NAME_IT = "Say it in the heading, as in LVEDV (ml), RVEDV (ml) or LVEDV (ml/m2)."


def has_row_of_units(sheet: Sheet) -> bool:
    """Whether the first row holds the units of the measures, and no patient's values."""
    cells = [sheet.lines[0](name) for name in sheet.columns if meaning_of(name)]
    return any(cells) and all(_UNIT.fullmatch(plain(cell)) for cell in cells)


def with_footnotes(sheet: Sheet, footnotes: Sequence[str], file: str) -> Sheet:
    """A footnote hints as a title does, at the columns that bear its mark or else at all.

    Raises `SheetError` if one says that values are indexed, and nothing says which.
    """
    above = {name: list(sheet.above.get(name, ())) for name in sheet.columns}
    meanings = filter(None, map(meaning_of, sheet.columns))
    has_indexed = any(meaning.measure.endswith("_bsa") for meaning in meanings)
    for footnote in map(plain, footnotes):
        mark = _MARK.findall(footnote[:3])[:1]
        marked = [name for name in sheet.columns if mark and mark[0] in _MARK.findall(name)]
        if not (marked or has_indexed) and _INDEXED.search(footnote):
            seen = "In {file}, a line under the table says that values are indexed, and no heading says which"
            raise SheetError(seen, _NAME_IT, file=file)
        # A list of abbreviations spells out both ventricles, and says nothing of any column.
        for name in marked or (sheet.columns if len(_chambers_in([footnote])) < 2 else ()):
            above[name].insert(0 if marked else len(above[name]), footnote)
    return sheet._replace(above=above)


def meanings_in(sheet: Sheet, file: str) -> dict[str, Meaning]:
    """The meaning of each column of a measure. Raises `SheetError` where the hints leave it open."""
    by_heading = {name: meaning for name in sheet.columns if (meaning := meaning_of(name))}
    lines = sheet.lines[has_row_of_units(sheet) :]
    others = [
        [line(name) for line in lines if line(name)] for name in sheet.columns if name not in by_heading
    ]
    meanings = {}
    for name, meaning in by_heading.items():
        side = "" if meaning.names_side else _side_of(name, by_heading, sheet, others, file)
        unit = _unit_of(name, meaning, sheet, others, file)
        if with_hints := meaning_of(f"{side} {name} {unit}".strip()):
            meanings[name] = with_hints._replace(
                names_side=meaning.names_side or side == "rv" or bool(_chambers_in(sheet.above.get(name, ())))
            )
    return meanings


def _chambers_in(texts: Iterable[str]) -> set[str]:
    words = re.findall(
        rf"(?<![a-z])({_CHAMBERS['atrium']}|{_CHAMBERS['lv']}|{_CHAMBERS['rv']})(?![a-z])",
        plain(" ; ".join(texts)),
    )
    return {
        chamber for word, *_ in words for chamber, pattern in _CHAMBERS.items() if re.fullmatch(pattern, word)
    }


def _side_of(
    name: str, by_heading: dict[str, Meaning], sheet: Sheet, others: Sequence[Sequence[str]], file: str
) -> str:
    """The chamber of a bare heading such as EDV, by the nearest hint.

    Empty if nothing hints at any but the LV.
    """
    above = [_chambers_in([text]) for text in sheet.above.get(name, ())]
    of_rows = _chambers_in(
        cell for cells in others if all(_is_chamber(cell) for cell in cells) for cell in cells
    )
    hints = (
        *(chambers for chambers in above if len(chambers) == 1),
        of_rows,
        _sides_by_neighbours(name, by_heading),
        *above,
        _chambers_in([sheet.name]),
        _chambers_in([file]) & {"rv"} and {"lv", "rv"},  # a file's name is too weak to decide
    )
    chambers = next(filter(None, hints), {"lv"})
    if len(chambers) > 1:
        seen = "In {file}, the column {column} could be of the LV or of another chamber"
        raise SheetError(seen, _NAME_IT, file=file, column=name)
    return "" if chambers == {"lv"} else chambers.pop()


def _sides_by_neighbours(name: str, by_heading: dict[str, Meaning]) -> set[str]:
    sided = {
        column: meaning.measure.split("_", 1) for column, meaning in by_heading.items() if meaning.names_side
    }
    of_rv = {quantity for side, quantity in sided.values() if side == "rv"}
    if not of_rv or by_heading[name].measure.startswith("myo"):
        return set()
    if any(
        meaning.measure.removeprefix("lv_") in of_rv
        for meaning in by_heading.values()
        if not meaning.names_side
    ):
        return {"lv"}  # EDV beside RVEDV
    before = [
        sided[column][0] for column in list(by_heading)[: list(by_heading).index(name)] if column in sided
    ]
    if before and "rv" not in before:
        return {"lv"}
    return {"rv"} if before and all(side == "rv" for side, _ in sided.values()) else {"lv", "rv"}


def _unit_of(name: str, meaning: Meaning, sheet: Sheet, others: Sequence[Sequence[str]], file: str) -> str:
    """What to add to the heading: a unit that is stated elsewhere, or that it is per square metre."""
    has_units = has_row_of_units(sheet)
    in_cells = {
        match[1] or ""
        for line in sheet.lines[has_units:]
        if (match := _AFTER_NUMBER.fullmatch(plain(line(name))))
    }
    of_rows = {plain(cell) for cells in others if all(_is_unit(cell) for cell in cells) for cell in cells}
    above = {plain(text) for text in sheet.above.get(name, ()) if _is_unit(text)}
    stated = [
        {plain(sheet.lines[0](name))} if has_units else set(),
        in_cells if len(in_cells) == 1 else set(),
    ]
    stated = [{unit for unit in units if _is_unit(unit)} for units in stated]
    # A unit of the whole row is one only for the columns that it suits.
    bare = meaning.measure.removesuffix("_bsa").replace("_", " ")
    stated += [{unit for unit in units if meaning_of(f"{bare} {unit}")} for units in (of_rows, above)]
    units = {unit.strip("()[] ") for unit in next(filter(None, stated), set())} - set(
        meaning.units if meaning.unit else ()
    )
    is_open = not (meaning.is_ejection_fraction or meaning.measure.endswith("_bsa") or any(stated))
    has_indexed = any(
        (other := meaning_of(column)) and other.measure.endswith("_bsa") for column in sheet.columns
    )
    if (
        is_open
        and not has_indexed
        and _INDEXED.search(plain(" ; ".join([*sheet.above.get(name, ()), sheet.name])))
    ):
        units = {"indexed"}
    if len(units) > 1 or (units and meaning.unit):
        seen = "In {file}, the column {column} is also said to be {units:few}"
        raise SheetError(
            seen, "Give it one unit, in its heading.", file=file, column=name, units=sorted(units)
        )
    return units.pop() if units else ""


def _is_unit(text: str) -> bool:
    return bool((match := _UNIT.fullmatch(plain(text))) and match[1])


def _is_chamber(text: str) -> bool:
    return re.fullmatch("|".join(_CHAMBERS.values()), plain(text)) is not None


def is_hint(cells: Sequence[str]) -> bool:
    """Whether a column says of each row which chamber or which unit it has."""
    return any(cells) and any(all(map(fits, filter(None, cells))) for fits in (_is_chamber, _is_unit))
