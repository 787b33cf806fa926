"""Lists without a header, as people type them: a patient and perhaps a word on each line."""

import io
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple


class WordLine(NamedTuple):
    number: int
    text: str
    words: list[str]


def word_lines(text: str) -> list[WordLine]:
    """Splits a file without a header into words. Comments and empty lines are left out."""
    lines = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        kept = re.sub(r"(?i)\bpatient (?=[0-9])", "patient", re.sub(r"""(^["']?|\s)#.*""", "", line))
        if words := re.findall(r"""[^\s,;|"':=\[\](){}]+""", kept):
            lines.append(WordLine(number, kept.strip().strip(",;|\"'"), words))
    return lines


def n_titles(lines: Sequence[WordLine], names_patient: Callable[[WordLine], object]) -> int:
    """How many lines come before the first row.

    A line whose first word has a digit is a row, so that a misspelt patient cannot pass for a title.
    """
    rows = (at for at, line in enumerate(lines) if names_patient(line) or re.search("[0-9]", line.words[0]))
    return next(rows, len(lines))
