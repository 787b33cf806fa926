"""Exhibits as LaTeX tables that need no package. Markup in a name stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from acdc_score.model.outcome import Mark
from acdc_score.views.exhibits import Cell, Exhibit, printable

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
    "±": r"$\pm$",
    # After the \\ that ends a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
}
_EMPHASIS = {Mark.BEST: r"\textbf{%s}", Mark.CLOSE: r"\textit{%s}", None: "%s"}
_MOST_ROWS = 40  # a float cannot break across pages
_TEXT_WIDTH_PT = 345  # of the article class
_LEAST_NAME_PT, _LEAST_ROOM_PT = 45, 35  # the estimates of width err on the wide side
_DIGIT_PT, _LETTER_PT, _GAP_PT = 4.3, 4.4, 5


def to_latex(exhibits: Iterable[Exhibit]) -> str:
    return "\n".join(line for exhibit in exhibits for line in _lines(exhibit))


def _lines(exhibit: Exhibit) -> Iterator[str]:
    return _tables(exhibit) if exhibit.columns else _paragraph(exhibit)


def _paragraph(exhibit: Exhibit) -> Iterator[str]:
    text = " ".join([*exhibit.sentences, *exhibit.provisos, *exhibit.notes])
    yield rf"\paragraph{{{_escaped(exhibit.title)}}} {_escaped(text)}" + "\n"


def _escaped(text: str, may_break: bool = False) -> str:
    # Beyond Latin letters pdfLaTeX stops with an error, so the code point stands in.
    plain = re.sub("[^\0-\xff†]", lambda match: f"(U+{ord(match[0]):04X})", printable(text))
    pieces = [_COMMANDS.get(character, character) for character in plain]
    if may_break:
        pieces = [
            piece + r"\allowbreak{}" if at % 6 == 5 or piece in ("-", "/", r"\_") else piece
            for at, piece in enumerate(pieces)
        ]
    return re.sub("-(?=-)", "-{}", "".join(pieces))


def _number(cell: Cell) -> str:
    text = re.sub(r"(?<=[0-9])-(?=[0-9])", "--", _escaped(cell.text))
    text = "--" if text == "-" else re.sub(r"(?<![0-9a-z-])-(?=[0-9])", "$-$", text)
    return _EMPHASIS[cell.mark] % text + (r"$^\dagger$" if cell.failed and not cell.shares_symbol else "")


def _room_for_names_pt(exhibit: Exhibit) -> float:
    rows = [row for section in exhibit.sections for row in section.rows]
    longest = [
        max(len(text) for text in (column.title, *(row[at].text for row in rows)))
        for at, column in enumerate(exhibit.columns)
    ]
    used_pt = (
        max(sum(longest[at] * _DIGIT_PT + _GAP_PT for at in span), len(group) * _LETTER_PT + _GAP_PT)
        for group, span in exhibit.groups
        if not exhibit.columns[span.start].is_name
    )
    return _TEXT_WIDTH_PT - sum(used_pt) - 2 * _GAP_PT


def _name_column(exhibit: Exhibit) -> str:
    """A plain column if the names fit the page, else one that wraps them."""
    room_pt = _room_for_names_pt(exhibit)
    at = next(at for at, column in enumerate(exhibit.columns) if column.is_name)
    names = [
        exhibit.columns[at].title,
        *(row[at].text for section in exhibit.sections for row in section.rows),
    ]
    return (
        "l" if max(map(len, names)) * _LETTER_PT <= room_pt else f"p{{{max(room_pt, _LEAST_NAME_PT):.0f}pt}}"
    )


def _body(exhibit: Exhibit) -> list[str]:
    wraps = _name_column(exhibit) != "l"

    def line(row: Sequence[Cell]) -> str:
        cells = (
            (r"\raggedright " if wraps else "") + _escaped(cell.text, wraps)
            if column.is_name
            else _number(cell)
            for cell, column in zip(row, exhibit.columns, strict=True)
        )
        return " & ".join(cells) + r" \\"

    body = []
    for section in exhibit.sections:
        if section.heading:
            heading = rf"\emph{{{_escaped(section.heading)}}}"
            body.append(rf"\hline\multicolumn{{{len(exhibit.columns)}}}{{l}}{{{heading}}} \\")
        body += map(line, section.rows)
    return body


def _tables(exhibit: Exhibit) -> Iterator[str]:
    """Columns that do not fit the page go on below the others, under the same caption."""
    parts = list(exhibit.in_parts(lambda part: _room_for_names_pt(part) >= _LEAST_ROOM_PT))
    bodies, most_rows = list(map(_body, parts)), max(1, _MOST_ROWS // len(parts) - 2 * (len(parts) - 1))
    notes = [
        *([f"Signature: {exhibit.signature}."] if exhibit.signature else []),
        *exhibit.sentences,
        *exhibit.legend("Bold:", "Italic:", "†"),
        *exhibit.provisos,
        *exhibit.notes,
    ]
    for start in range(0, max(1, len(bodies[0])), most_rows):
        yield r"\begin{table}[htbp]"
        yield rf"\caption{{{_escaped(exhibit.title)}{' (continued)' if start else ''}}}"
        yield r"\centering\footnotesize\setlength{\tabcolsep}{2.5pt}\renewcommand{\arraystretch}{1.15}"
        for number, (part, body) in enumerate(zip(parts, bodies, strict=True)):
            if number:
                yield r"\par\medskip"
            alignments = "".join(_name_column(part) if column.is_name else "r" for column in part.columns)
            yield rf"\begin{{tabular}}{{{alignments}}}"
            yield from _head(part)
            yield from (
                row if at else row.removeprefix(r"\hline")
                for at, row in enumerate(body[start : start + most_rows])
            )
            yield "\\hline\n\\end{tabular}"
        if notes:
            yield rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {_escaped(' '.join(notes))}}}"
        yield "\\end{table}\n"


def _head(exhibit: Exhibit) -> Iterator[str]:
    yield r"\hline"
    if any(group for group, _ in exhibit.groups):
        groups = (rf"\multicolumn{{{len(span)}}}{{c}}{{{_escaped(group)}}}" for group, span in exhibit.groups)
        yield " & ".join(groups) + r" \\"
    yield " & ".join(_escaped(column.title) for column in exhibit.columns) + r" \\"
    yield r"\hline"
