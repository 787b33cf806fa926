"""A table made for reading. The console, Markdown, LaTeX and the report all draw the same exhibits."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from acdc_score.core.metrics import Mark


class Cell(NamedTuple):
    """One value of a table, as text, with what sets it apart."""

    text: str
    mark: Mark | None = None
    failed: bool = False
    shares_symbol: bool = False  # with the next cell, where room is short
    interval: str = ""  # shown where there is room


class Column(NamedTuple):
    """The heading of one of an exhibit's columns."""

    title: str
    group: str = ""  # a heading over adjacent columns
    is_name: bool = False  # text, set to the left


class Section(NamedTuple):
    """Rows of an exhibit that stand under one heading."""

    rows: Sequence[Sequence[Cell]]
    heading: str = ""


class Exhibit(NamedTuple):
    """A table for people. It is built once, and rendered as text, Markdown, LaTeX or HTML."""

    title: str
    columns: Sequence[Column] = ()
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    signature: str = ""
    mark_rule: str = ""  # what makes a value close to the best
    sentences: Sequence[str] = ()  # what it says in words. An exhibit without columns has only these
    provisos: Sequence[str] = ()  # unlike a note, repeated under every table, as each may be copied alone
    is_open: bool = False  # in the report, even if it is not its chapter's first
    is_one_piece: bool = False  # in LaTeX, even if its columns must go on below

    @property
    def rows(self) -> list[Sequence[Cell]]:
        return [row for section in self.sections for row in section.rows]

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row]

    def only(self, kept: Sequence[int]) -> "Exhibit":
        """The exhibit with just the columns at these places."""
        sections = [Section([[row[at] for at in kept] for row in rows], head) for rows, head in self.sections]
        return self._replace(columns=[self.columns[at] for at in kept], sections=sections)

    @property
    def groups(self) -> list[tuple[str, range]]:
        """Each heading with the columns under it."""
        spans: list[tuple[str, range]] = []
        for at, column in enumerate(self.columns):
            start = spans.pop()[1].start if column.group and spans and spans[-1][0] == column.group else at
            spans.append((column.group, range(start, at + 1)))
        return spans

    def in_parts(self, fits: Callable[["Exhibit"], bool]) -> Iterator["Exhibit"]:
        """Splits the table until each part `fits`. Every part repeats the columns of names."""
        n_fixed = 1 + next(at for at, column in enumerate(self.columns) if column.is_name)
        spans = [span for group, span in self.groups if group and span.start >= n_fixed]
        if len(self.columns) - n_fixed < 2 or fits(self):
            yield self
            return
        cut = spans[len(spans) // 2].start if len(spans) > 1 else (n_fixed + len(self.columns)) // 2
        for half in (range(n_fixed, cut), range(cut, len(self.columns))):
            yield from self.only([*range(n_fixed), *half]).in_parts(fits)

    def legend(self, best: str = "Bold:", close: str = "Italic:", failed: str = "†") -> list[str]:
        """Explains the marks that occur. The arguments say how one format shows each mark."""
        cells, lines = self.cells, []
        if any(cell.mark for cell in cells):
            near = f" {close} close to it ({self.mark_rule})." if self.mark_rule else ""
            lines.append(f"{best} best.{near}")
        if any(cell.failed for cell in cells):
            effect = "which score the worst Dice and distance and can cancel a bias"
            lines.append(f"{failed} includes failed structures, {effect}.")
        return lines


def headed(name: str, *titles: str) -> list[Column]:
    """A column of names, then a column of numbers for each title."""
    return [Column(name, is_name=True), *map(Column, titles)]


def under(group: str, *titles: str) -> list[Column]:
    """Columns that share a heading."""
    return [Column(title, group) for title in titles]


def texts(*values: object) -> list[Cell]:
    """A row of plain cells."""
    return [Cell(str(value)) for value in values]
