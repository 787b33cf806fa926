"""A table made for reading. The console, Markdown, LaTeX and the report all draw the same exhibits."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from acdc_score.results.outcome import Mark

# Control characters, and those that reorder or hide the text round them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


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


class Hint(str):
    """Text that names an option or a saved file. A paper's reader has neither, and gets `in_print`."""

    in_print = ""


def hint(text: str, in_print: str = "") -> Hint:
    """Marks text as a `Hint`."""
    marked = Hint(text)
    marked.in_print = in_print
    return marked


def with_hint(text: str, on_screen: str) -> Hint:
    """The text, followed by a sentence that is left out in print."""
    return hint(f"{text} {on_screen}", text)


def for_print(texts: Iterable[str]) -> str:
    """The texts as one paragraph, without their hints on options and files."""
    return " ".join(filter(None, (text.in_print if isinstance(text, Hint) else text for text in texts)))


def cut_note(n_shown: int, n_all: int, noun: str, file: str = "") -> list[str]:
    """A note if a table shows only its first rows, which names the file that has all."""
    first = f"The first {n_shown} of {n_all} {noun}"
    return [] if n_shown >= n_all else [hint(f"{first}; {file} has all.") if file else f"{first}."]


def headed(name: str, *titles: str) -> list[Column]:
    """A column of names, then a column of numbers for each title."""
    return [Column(name, is_name=True), *map(Column, titles)]


def under(group: str, *titles: str) -> list[Column]:
    """Columns that share a heading."""
    return [Column(title, group) for title in titles]


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float | None, decimals: int, sign: str = "") -> str:
    """A rounded number that is never "-0.0". A dash if it is undefined."""
    if value is None or math.isnan(value):
        return "-"
    return f"{round(value, decimals) + 0.0:{sign}.{decimals}f}"


def interval(low: float | None, high: float | None, decimals: int) -> str:
    """As in "0.8-0.9" or "-1.2 to 0.4". A dash if an end is undefined."""
    ends = number(low, decimals), number(high, decimals)
    if "-" in ends:
        return "-"
    return " to ".join(ends) if ends[0].startswith("-") else "-".join(ends)


def interval_in_words(low: str, high: str) -> str:
    """As in "0.8 to 0.9", from the two ends as they are shown. A dash if one is undefined."""
    return "-" if "-" in (low, high) else f"{low} to {high}"


def p_value(p: float) -> str:
    """With three decimals, or as "<0.001"."""
    return "<0.001" if p < 0.001 else number(p, 3)


def texts(*values: object) -> list[Cell]:
    """A row of plain cells."""
    return [Cell(str(value)) for value in values]
