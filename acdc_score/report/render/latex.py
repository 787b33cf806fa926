"""Exhibits as LaTeX tables that need no package and fit the article class, in one column or two.

TeX is not at hand, so sizes are estimated from its font's letters, and err on the large side.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from acdc_score.core.metrics import Mark
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section
from acdc_score.report.wording import for_print, printable

_COMMANDS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "†": r"\dag{}",
    "‡": r"$^\ddagger$",
    "±": r"$\pm$",
    # After the \\ that ends a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
}
_EMPHASIS = {Mark.BEST: r"\textbf{%s}", Mark.CLOSE: r"\textit{%s}", None: "%s"}
_PAGE_PT, _COLUMN_PT, _HEIGHT_PT = 340, 225, 520
_GAP_PT, _ROW_PT, _LINE_PT, _CAPTION_PT = 5, 11.4, 9.6, 13
_MOST_WORD_PT, _GOOD_NAME_PT, _MOST_NOTES_PT = 150, 60, 150
_WIDTHS_PT = {ascii_lowercase: 4.8, " .,:;'!il[]|": 2.9, "()-fjtrsIz": 3.9, "mwMW%@±+<>=&#": 8.0}
_LETTER_PT = {letter: pt for letters, pt in _WIDTHS_PT.items() for letter in letters}  # later groups win
_MOST_FLOATS = 30  # that LaTeX is asked to hold at once


def with_intervals(exhibit: Exhibit) -> Exhibit:
    """Gives each interval a column of its own, beside its value."""
    rows = exhibit.rows
    columns, with_interval = [], set()
    for at, column in enumerate(exhibit.columns):
        if any(row[at].interval not in ("", "-") for row in rows):
            with_interval.add(at)
            group = column.group or column.title
            columns += [Column(column.title if column.group else "value", group), Column("95% CI", group)]
        else:
            columns.append(column)

    def widened(row: Sequence[Cell]) -> Iterator[Cell]:
        for at, cell in enumerate(row):
            yield cell
            if at in with_interval:
                yield Cell(cell.interval or "-")

    sections = [Section([list(widened(row)) for row in rows], heading) for rows, heading in exhibit.sections]
    return exhibit._replace(columns=columns, sections=sections)


def to_latex(exhibits: Iterable[Exhibit]) -> str:
    """The exhibits as floats, each with a caption and a label."""
    labels: dict[str, int] = {}
    blocks = [block for exhibit in exhibits for block in _blocks(exhibit, _label(exhibit.title, labels))]
    return "\n".join(block + "\\clearpage\n" * (at % _MOST_FLOATS == 0) for at, block in enumerate(blocks, 1))


def _label(title: str, taken: dict[str, int]) -> str:
    """A label from the first words of a title. `taken` counts the labels so far, to keep them apart."""
    name = "-".join(re.findall("[a-z]+", re.split(r"[;:.(]| on [0-9]", title.lower())[0])[:5]) or "table"
    taken[name] = taken.get(name, 0) + 1
    return f"tab:{name}" + (f"-{taken[name]}" if taken[name] > 1 else "")


def escaped(text: str, may_break: bool = False, is_name: bool = False) -> str:
    """Text as LaTeX.

    If it `may_break`, a name or a long word can do so after a hyphen, a slash or an underscore. Elsewhere it
    breaks only if no page could hold it.
    """
    is_tight = may_break and (is_name or max(map(_width_pt, text.split(" "))) > _MOST_WORD_PT / 2)
    words = _words(text) if is_tight else [_plain(text)]
    pieces = ("".join(_COMMANDS.get(character, character) for character in word) for word in words)
    # After a space or a hyphen, TeX breaks by itself.
    joined = re.sub(r"(?<=[ -])\\allowbreak{}", "", r"\allowbreak{}".join(pieces))
    return re.sub("-(?=-)", "-{}", joined)


def _plain(text: str) -> str:
    # Beyond Latin letters pdfLaTeX stops with an error, so the code point stands in.
    return re.sub("[^\0-\xff†‡]", lambda match: f"(U+{ord(match[0]):04X})", printable(text))


def _words(text: str) -> list[str]:
    """The pieces between which a line may break."""
    words = []
    for word in re.findall(r".+?(?:[ /_-]|\Z)", _plain(text)):
        words += re.findall(".{1,12}", word) if _width_pt(word) > _MOST_WORD_PT else [word]
    return words


@lru_cache(maxsize=4096)
def _width_pt(text: str) -> float:
    """The estimated width of text in a font of 8 pt."""
    return sum(_LETTER_PT.get(letter, 4.3 if letter.isdigit() else 6.8) for letter in _plain(text))


def _n_lines(text: str, room_pt: float) -> int:
    n_lines, used_pt = 1, 0.0
    for word_pt in map(_width_pt, _words(text)):
        if used_pt and used_pt + word_pt > room_pt:
            n_lines, used_pt = n_lines + 1, 0.0
        used_pt += word_pt
    return n_lines


def _cell_pt(cell: Cell) -> float:
    minus_pt = 3.0 * cell.text.count("-")
    return _width_pt(cell.text) * (1.16 if cell.mark else 1) + minus_pt + 4.5 * cell.failed


def _number(cell: Cell) -> str:
    text = re.sub(r"(?<=[0-9])-(?=[0-9])", "--", escaped(cell.text))
    text = "--" if text == "-" else re.sub(r"(?<![0-9a-z-])-(?=[0-9])", "$-$", text)
    return _EMPHASIS[cell.mark] % text + (r"$^\dagger$" if cell.failed and not cell.shares_symbol else "")


class _Tabular:
    """Some columns of an exhibit. Its columns of names wrap as far as they must."""

    def __init__(self, part: Exhibit) -> None:
        self.part, rows = part, part.rows
        cells = [[Cell(column.title), *(row[at] for row in rows)] for at, column in enumerate(part.columns)]
        self.widths_pt = [max(map(_cell_pt, column)) for column in cells]
        for group, span in part.groups:
            spanned_pt = sum(self.widths_pt[at] + _GAP_PT for at in span) - _GAP_PT
            self.widths_pt[span[-1]] += max(0, _width_pt(group) - spanned_pt)
        self.wrapped: set[int] = set()
        name_columns = [at for at, column in enumerate(part.columns) if column.is_name]
        for at in sorted(name_columns, key=lambda at: -self.widths_pt[at]):
            longest_pt = max((_width_pt(word) for cell in cells[at] for word in _words(cell.text)), default=0)
            third_pt = self.widths_pt[at] / 3 if self.widths_pt[at] < 400 else 0
            least_pt = max(longest_pt, _GOOD_NAME_PT, third_pt)
            if self.width_pt > _PAGE_PT and least_pt < self.widths_pt[at]:
                self.widths_pt[at] = max(least_pt, self.widths_pt[at] - (self.width_pt - _PAGE_PT))
                self.wrapped.add(at)

    @property
    def width_pt(self) -> float:
        return sum(self.widths_pt) + _GAP_PT * len(self.widths_pt)

    @property
    def opening(self) -> str:
        alignments = ["l" if column.is_name else "r" for column in self.part.columns]
        for at in self.wrapped:
            alignments[at] = f"p{{{math.floor(self.widths_pt[at])}pt}}"
        return rf"\begin{{tabular}}{{{''.join(alignments)}}}"

    @property
    def head(self) -> str:
        spans = self.part.groups
        groups = [rf"\multicolumn{{{len(span)}}}{{c}}{{{escaped(group)}}}" for group, span in spans]
        titles = [escaped(column.title) for column in self.part.columns]
        rows = [groups, titles] if any(group for group, _ in spans) else [titles]
        return "\n".join([r"\hline", *(" & ".join(row) + r" \\" for row in rows), r"\hline"])

    def lines(self) -> Iterator[tuple[str, float]]:
        """Each line of the body, with its height in pt."""
        for section in self.part.sections:
            if section.heading:
                wanted_pt = min(1.1 * _width_pt(section.heading), _PAGE_PT - 2 * _GAP_PT)
                room_pt = max(self.width_pt - 2 * _GAP_PT, wanted_pt)
                n_lines = _n_lines(section.heading, room_pt / 1.1)
                heading = rf"\emph{{{escaped(section.heading, n_lines > 1)}}}"
                heading = rf"\parbox{{{room_pt:.0f}pt}}{{\raggedright {heading}}}" if n_lines > 1 else heading
                yield rf"\hline\multicolumn{{{len(self.widths_pt)}}}{{l}}{{{heading}}} \\", n_lines * _ROW_PT
            for row in section.rows:
                cells = (self._cell(at, cell) for at, cell in enumerate(row))
                n_lines = max((_n_lines(row[at].text, self.widths_pt[at]) for at in self.wrapped), default=1)
                yield " & ".join(cells) + r" \\", n_lines * _ROW_PT

    def _cell(self, at: int, cell: Cell) -> str:
        if at in self.wrapped:
            return r"\raggedright " + escaped(cell.text, True, is_name=True)
        return escaped(cell.text) if self.part.columns[at].is_name else _number(cell)


class Pieces(NamedTuple):
    """A table, ready to be put together from any of its rows. The report's script does that too."""

    opening: str  # up to the end of the caption's text
    label: str
    heads: list[str]  # of each part, as columns that do not fit go on below the others
    closing: str
    afterwards: str  # notes that are too long for the table's page
    room_pt: float  # for the rows of one page
    rows: list[tuple[list[str], float]]  # a line per part, and their height in pt


def pieces_of(exhibit: Exhibit, label: str = "") -> Pieces:
    """Lays out a table, for one column of a page if it fits and else for both."""
    parts = list(map(_Tabular, exhibit.in_parts(lambda part: _Tabular(part).width_pt <= _PAGE_PT + 1)))
    widest_heading_pt = max((1.1 * _width_pt(section.heading) for section in exhibit.sections), default=0)
    spans = max(widest_heading_pt + 2 * _GAP_PT, *(part.width_pt for part in parts)) > _COLUMN_PT
    kind, text_pt = ("table*", _PAGE_PT) if spans or len(parts) > 1 else ("table", _COLUMN_PT)
    signature = [f"Signature: {exhibit.signature}."] if exhibit.signature else []
    notes = for_print([*signature, *exhibit.sentences, *exhibit.legend(), *exhibit.provisos, *exhibit.notes])
    notes_pt = _n_lines(notes, text_pt) * _LINE_PT + 4
    is_below = bool(notes) and notes_pt <= _MOST_NOTES_PT
    below = afterwards = ""
    if is_below:
        below = rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {escaped(notes, True)}}}" + "\n"
    elif notes:
        afterwards = rf"{{\footnotesize\raggedright {escaped(notes, True)}\par}}" + "\n"
    style = r"\centering\footnotesize\hyphenpenalty=10000 "
    style += r"\setlength{\tabcolsep}{2.5pt}\renewcommand{\arraystretch}{1.15}"
    heads = [f"{style}\n{parts[0].opening}\n{parts[0].head}"]
    for before, part in itertools.pairwise(parts):
        goes_on = exhibit.is_one_piece and _fit_one_tabular([parts[0], before, part])
        new_tabular = f"\\hline\n\\end{{tabular}}\n\\par\\medskip\n{part.opening}\n"
        heads.append(part.head if goes_on else new_tabular + part.head)
    caption = escaped(exhibit.title, _width_pt(exhibit.title) > 100)
    n_caption_lines = _n_lines(f"Table 10: {exhibit.title} (continued, filtered)", text_pt / 1.2)
    caption_pt = n_caption_lines * _CAPTION_PT + 12
    lines = zip(*(part.lines() for part in parts), strict=True)
    return Pieces(
        f"\\begin{{{kind}}}[htbp]\n\\caption{{{caption}",
        rf"\label{{{label or _label(exhibit.title, {})}}}",
        heads,
        f"\\hline\n\\end{{tabular}}\n{below}\\end{{{kind}}}\n",
        afterwards,
        _HEIGHT_PT - caption_pt - notes_pt * is_below - len(parts) * (2 * _ROW_PT + 8),
        [([line for line, _ in row], sum(pt for _, pt in row)) for row in lines],
    )


def _fit_one_tabular(parts: Sequence[_Tabular]) -> bool:
    """Whether the parts can be set in the columns of the first, one below the other."""
    first, all_widths = parts[0], [part.widths_pt for part in parts]
    widths_pt = list(map(max, itertools.zip_longest(*all_widths, fillvalue=0)))
    is_alike = len(widths_pt) == len(first.widths_pt) and all(part.wrapped == first.wrapped for part in parts)
    for at in first.wrapped:
        widths_pt[at] = first.widths_pt[at]
    return is_alike and sum(widths_pt) + _GAP_PT * len(widths_pt) <= _PAGE_PT + 5


def _blocks(exhibit: Exhibit, label: str) -> Iterator[str]:
    """The floats of one exhibit. A float cannot break across pages, so a long table has several."""
    if not exhibit.columns:
        text = for_print([*exhibit.sentences, *exhibit.provisos, *exhibit.notes])
        title = escaped(exhibit.title, True)
        yield rf"{{\raggedright\noindent\textbf{{{title}}} {escaped(text, True)}\par}}" + "\n"
        return
    pieces, pages, used_pt = pieces_of(exhibit, label), [list[list[str]]()], 0.0
    for lines, height_pt in pieces.rows:
        if pages[-1] and used_pt + height_pt + 2 * _ROW_PT * lines[0].startswith(r"\hline") > pieces.room_pt:
            pages, used_pt = [*pages, []], 0
        pages[-1].append(lines)
        used_pt += height_pt
    for number, page in enumerate(pages):
        written = [pieces.opening + (" (continued)}" if number else "}" + pieces.label)]
        for at, head in enumerate(pieces.heads):
            first_row = [lines[at].removeprefix(r"\hline") for lines in page[:1]]
            written += [head, *first_row, *(lines[at] for lines in page[1:])]
        yield "\n".join([*written, pieces.closing]) + pieces.afterwards * (page is pages[-1])
