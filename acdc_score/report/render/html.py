"""Exhibits as HTML without any script. Markup in a name stays text."""

import re
from collections.abc import Iterable, Iterator
from html import escape

from acdc_score.core.metrics import Mark
from acdc_score.report.exhibits import Cell, Column, Exhibit
from acdc_score.report.wording import printable

_EMPHASIS = {Mark.BEST: "<b>%s</b>", Mark.CLOSE: "<i>%s</i>", None: "%s"}
_START = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { max-width: 62rem; margin: 0 auto; padding: 1rem; font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c;
  background: #fff; overflow-wrap: anywhere; }
h3 { margin: 1.8rem 0 0.4rem; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0.7rem; text-align: right; white-space: nowrap;
  overflow-wrap: break-word; border-bottom: 1px solid #e4e4e4; }
thead tr:last-child th { border-color: #888; }
.names { position: sticky; left: 0; max-width: 40vw; white-space: normal; background: #fff; }
.apart th { padding-top: 1rem; border-top: 2px solid #888; font-style: italic; }
.note { color: #555; font-size: 0.87rem; }
</style>"""


def to_html(exhibits: Iterable[Exhibit], title: str = "Leaderboard") -> str:
    """A whole page that shows the exhibits."""
    head = f"{_START}\n<title>{_text(title)}</title>\n</head>"
    return f"{head}\n<body>\n<h1>{_text(title)}</h1>\n{html_tables(exhibits)}\n</body>\n</html>\n"


def html_tables(exhibits: Iterable[Exhibit]) -> str:
    """The exhibits as one element, for a page or a notebook."""
    # The classes keep a notebook from taking a $ in a name for mathematics.
    lines = (line for exhibit in exhibits for line in _lines(exhibit))
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(lines) + "\n</div>"


def _text(text: str) -> str:
    """Escapes text into ASCII, so that no terminal's encoding can harm it."""
    return escape(printable(text)).encode("ascii", "xmlcharrefreplace").decode()


def with_code(markup: str) -> str:
    """Sets as code what a message has in backticks. Any other backtick is part of a user's name."""
    return re.sub("`((?:acdc-score|git) [a-z -]+|ignore)`", r"<code>\1</code>", markup)


def _lines(exhibit: Exhibit) -> Iterator[str]:
    yield f"<h3>{_text(exhibit.title)}</h3>"
    if exhibit.columns:
        yield from _table(exhibit)
    yield from (f"<p>{with_code(_text(sentence))}</p>" for sentence in exhibit.sentences)
    signature = [f"Signature: {exhibit.signature}."] if exhibit.signature else []
    if notes := [*signature, *exhibit.legend(), *exhibit.provisos, *exhibit.notes]:
        yield f'<p class="note">{_text(" ".join(notes))}</p>'


def _table(exhibit: Exhibit) -> Iterator[str]:
    yield '<div class="wide"><table><thead>'
    if any(group for group, _ in exhibit.groups):
        start = '<th colspan="%d" style="text-align: center">'
        groups = (f"{start % len(span)}{_text(group)}</th>" for group, span in exhibit.groups)
        yield f"<tr>{''.join(groups)}</tr>"
    titles = (_cell(Cell(column.title), column, "th") for column in exhibit.columns)
    yield f"<tr>{''.join(titles)}</tr></thead><tbody>"
    for section in exhibit.sections:
        if section.heading:
            start = f'<th colspan="{len(exhibit.columns)}" style="text-align: left">'
            yield f'<tr class="apart">{start}{_text(section.heading)}</th></tr>'
        yield from (f"<tr>{''.join(map(_cell, row, exhibit.columns))}</tr>" for row in section.rows)
    yield "</tbody></table></div>"


def _cell(cell: Cell, column: Column, tag: str = "td") -> str:
    side = ' class="names" style="text-align: left"' if column.is_name else ""
    text = _EMPHASIS[cell.mark] % _text(cell.text) + ("&dagger;" if cell.failed else "")
    return f"<{tag}{side}>{text}</{tag}>"
