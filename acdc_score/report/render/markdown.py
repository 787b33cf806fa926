"""Exhibits as GitHub-flavoured Markdown. Markup in a name stays text."""

import re
from collections.abc import Iterable, Iterator

from acdc_score.core.metrics import Mark
from acdc_score.report.exhibits import Cell, Exhibit
from acdc_score.report.wording import printable

_EMPHASIS = {Mark.BEST: "**", Mark.CLOSE: "*", None: ""}
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# The colon and the dot would make a link of a bare address.
_SPECIAL = re.compile(r"[\\`*_\[\]|~$!#@<>&]|:(?=//)|(?<=www)\.")


def to_markdown(exhibits: Iterable[Exhibit]) -> str:
    """Each exhibit as a heading, a table and its notes."""
    return "\n".join(line for exhibit in exhibits for line in _lines(exhibit))


def escaped(text: str) -> str:
    """Text as Markdown."""
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], "\\" + match[0]), printable(text))


def _cell(cell: Cell) -> str:
    text = _EMPHASIS[cell.mark] + escaped(cell.text) + _EMPHASIS[cell.mark]
    return f"{text}†" if cell.failed else text


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(exhibit: Exhibit) -> Iterator[str]:
    yield _row(escaped(f"{column.group} {column.title}".strip()) for column in exhibit.columns)
    yield _row(":--" if column.is_name else "--:" for column in exhibit.columns)
    for section in exhibit.sections:
        if section.heading:
            heading = f"*{escaped(section.heading.strip())}*"
            yield _row(heading if column.is_name else "" for column in exhibit.columns)
        yield from (_row(map(_cell, row)) for row in section.rows)
    yield ""


def _lines(exhibit: Exhibit) -> Iterator[str]:
    yield f"### {escaped(exhibit.title)}\n"
    if exhibit.columns:
        yield from _table(exhibit)
    if exhibit.sentences:
        yield "".join(f"- {escaped(sentence)}\n" for sentence in exhibit.sentences)
    notes = [*exhibit.legend(), *exhibit.provisos, *exhibit.notes]
    signature = [f"Signature: `{exhibit.signature}`."] if exhibit.signature else []
    if notes or signature:
        yield " ".join([*signature, *map(escaped, notes)]) + "\n"
