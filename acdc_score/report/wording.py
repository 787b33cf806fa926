"""Numbers and remarks as people read them, in any table or sentence."""

import math
import re
from collections.abc import Iterable

# Control characters, and those that reorder or hide the text round them.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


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


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer a terminal."""
    return text if text.isprintable() else re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text)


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
    """With three decimals, or as "<0.001". One just under 0.05 gets a fourth."""
    return "<0.001" if p < 0.001 else number(p, 4 if 0.0495 <= p < 0.05 else 3)
