"""Exhibits as lines of a given width. No number is ever cut: a long name takes a line of its own instead."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from rich.cells import cell_len, chop_cells

from acdc_score.core.metrics import Mark
from acdc_score.report.exhibits import Cell, Exhibit
from acdc_score.report.wording import printable


class Span(NamedTuple):
    """A piece of a line in one style."""

    text: str
    style: str = ""  # as rich names it


Line: TypeAlias = list[Span]

_SYMBOLS = {Mark.BEST: "*", Mark.CLOSE: "~", None: ""}
_STYLES = {Mark.BEST: "bold green", Mark.CLOSE: "green", None: ""}
_LEAST_NAME_WIDTH = 6


def wrapped(text: str, width: int, indent: str = "", style: str = "", hanging: str = "") -> Iterator[Line]:
    """Wraps text at spaces only, so that a path or an option can be copied whole.

    Every line starts with `indent`, and those after the first also with `hanging`.
    """
    line = indent
    for at, word in enumerate(printable(text).split(" ")):
        if at and cell_len(f"{line} {word}") > width:
            yield [Span(line, style)]
            line = indent + hanging + word
        else:
            line += f" {word}" if at else word
    yield [Span(line, style)]


def exhibit_lines(exhibits: Iterable[Exhibit], width: int) -> Iterator[Line]:
    """The lines of the exhibits. Notes that the next exhibit repeats are printed once, under the last."""
    listed = list(exhibits)
    held: list[str] = []
    for exhibit, following in zip(listed, [*listed[1:], None], strict=False):
        if exhibit.title:
            yield from wrapped(exhibit.title, width, style="bold")
        for part in exhibit.in_parts(lambda part: _Layout(part, width).fits) if exhibit.columns else ():
            yield from _Layout(part, width).lines()
        for sentence in exhibit.sentences:
            yield from wrapped(sentence, width, hanging="  ")
        if exhibit.signature:
            yield [Span(f"Signature: {exhibit.signature}")]
        for proviso in exhibit.provisos:
            yield from wrapped(proviso, width, style="yellow")
        held += exhibit.legend("*", "~", "!")
        if not (following and exhibit.notes and following.notes == exhibit.notes):
            for note in dict.fromkeys([*held, *exhibit.notes]):
                yield from wrapped(note, width, style="dim")
            held = []
        yield []


def _symbol(cell: Cell) -> str:
    return "" if cell.shares_symbol else "!" if cell.failed else _SYMBOLS[cell.mark]


class _Layout:
    """The widths of a table's columns. To fit, it narrows the gaps first and then the column of names."""

    def __init__(self, exhibit: Exhibit, width: int) -> None:
        self._exhibit, self._width = exhibit, width
        rows = exhibit.rows
        self._name_at = next(at for at, column in enumerate(exhibit.columns) if column.is_name)
        n_columns = len(exhibit.columns)
        self._symbol_widths = [int(any(_symbol(row[at]) for row in rows)) for at in range(n_columns)]
        natural = [
            max(cell_len(printable(text)) for text in (column.title, *(row[at].text for row in rows)))
            for at, column in enumerate(exhibit.columns)
        ]
        for within, between in ((2, 3), (2, 2), (1, 2)):
            self._widths, self._gaps = list(natural), self._gaps_of(within, between)
            self._widen_for_groups()
            excess = self._span_width(range(n_columns)) - width
            if excess <= 0:
                break
        self.fits = excess <= max(0, natural[self._name_at] - _LEAST_NAME_WIDTH)
        if excess > 0:
            self._widths[self._name_at] = max(_LEAST_NAME_WIDTH, natural[self._name_at] - excess)

    def _gaps_of(self, within: int, between: int) -> list[int]:
        """The gap before each column, within a group or between two. The room for a symbol is part of it."""
        gaps = [0]
        for at, (before, column) in enumerate(itertools.pairwise(self._exhibit.columns)):
            gap = within if column.group and column.group == before.group else between
            gaps.append(max(1, gap - self._symbol_widths[at]))
        return gaps

    def _span_width(self, span: range) -> int:
        gaps = sum(self._gaps[span.start + 1 : span.stop])
        return gaps + sum(self._widths[at] + self._symbol_widths[at] for at in span)

    def _widen_for_groups(self) -> None:
        for group, span in self._exhibit.groups:
            self._widths[span.start] += max(0, cell_len(group) - self._span_width(span))

    def lines(self) -> Iterator[Line]:
        exhibit = self._exhibit
        if any(group for group, _ in exhibit.groups):
            centred = (group.center(self._span_width(span)) for group, span in exhibit.groups)
            gaps = (" " * self._gaps[span.start] for _, span in exhibit.groups)
            yield [Span("".join(map(str.__add__, gaps, centred)).rstrip())]
        yield from self._row([Cell(column.title) for column in exhibit.columns])
        yield [Span("-" * self._span_width(range(len(exhibit.columns))), "dim")]
        for section in exhibit.sections:
            if section.heading:
                yield from wrapped(f"{section.heading}:", self._width, style="italic")
            for row in section.rows:
                yield from self._row(row)

    def _row(self, cells: Sequence[Cell]) -> Iterator[Line]:
        line: Line = []
        for at, cell in enumerate(cells):
            text, gap = printable(cell.text), " " * self._gaps[at]
            padding = " " * (self._widths[at] - cell_len(text))
            if at != self._name_at:
                style = "red" if cell.failed else _STYLES[cell.mark]
                symbol = _symbol(cell)
                after = " " * (self._symbol_widths[at] - len(symbol))
                line += [Span(gap + padding), Span(text + symbol, style), Span(after)]
            elif cell_len(text) <= self._widths[at]:
                line.append(Span(gap + text + padding))
            else:
                indent = sum(cell_len(span.text) for span in line) + len(gap)
                for piece in chop_cells(text, max(1, self._width - indent)):
                    yield [*line, Span(gap + piece)]
                    line, gap = [], " " * indent
                line = [Span(" " * (indent + self._widths[at]))]
        while line and not line[-1].text.strip():
            line.pop()
        yield line
