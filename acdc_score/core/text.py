"""Small pieces of wording and ordering that messages and tables share."""

import re
import string
import unicodedata
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache
from itertools import groupby
from typing import Any

_FROM_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian keyboards type


class Word(str, Enum):
    """One of a few fixed words. It prints as the word itself."""

    def __str__(self) -> str:
        return str(self.value)


@lru_cache(maxsize=1024)  # runs mostly name their files alike
def natural_order(text: str) -> tuple[tuple[str | tuple[int, str], ...], str]:
    """A sort key that puts `epoch9` before `epoch10`."""
    parts = enumerate(re.split(r"([0-9]+)", text.casefold()))
    return tuple((len(part.lstrip("0")), part.lstrip("0")) if at % 2 else part for at, part in parts), text


def folded(text: str) -> str:
    """The form in which names are matched: letter case, and how an accent is encoded, do not count."""
    return unicodedata.normalize("NFC", text.casefold())


def marks_no_value(cell: str) -> bool:
    """Whether a cell holds what programs write for a missing value."""
    return folded(cell) in ("na", "nan", "n/a", "n.a.", "#n/a", "#na", "<na>", "null")


def first_few(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def listed(items: Iterable[object]) -> str:
    """As in "a, b and c"."""
    texts = list(map(str, items))
    return " and ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))


def count_of(count: int, noun: str) -> str:
    """As in "1 slice" or "1,200 slices"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_text(numbers: Iterable[float]) -> str:
    """A shape or a voxel size, as `216 x 256 x 10`."""
    return " x ".join(f"{number:.6g}" for number in numbers)


def encodable(text: str) -> str:
    """A file name that UTF-8 can hold, whatever bytes the file system gave."""
    return text.encode("utf-8", "backslashreplace").decode()


def finite_number(text: str) -> float | None:
    """The number that a person typed, with a decimal point or comma. None if it is none."""
    plain = text.strip().translate(_FROM_FULL_WIDTH).replace(",", ".")
    if not re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", plain):
        return None
    number = float(plain)
    return number if abs(number) < float("inf") else None


def ranges_text(numbers: Iterable[int]) -> str:
    """Rising whole numbers, as `3, 20 to 49`."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    return first_few((f"{run[0]} to {run[-1]}" if run[2:] else ", ".join(map(str, run)) for run in runs), 12)


class _Wording(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec.split(" ", 1):
            case ["few", *most]:
                return first_few(value, *map(int, most))
            case ["count", noun]:
                return count_of(value, noun)
            case ["size"]:
                return size_text(value)
            case ["ranges"]:
                return ranges_text(value)
        return format(value, format_spec)


def worded(template: str, facts: Mapping[str, Any]) -> str:
    """Fills a template as `str.format` does. A template without facts is plain text.

    It also knows `{names:few}` and `{names:few 20}` for a list, `{n:count slice}` for "3 slices",
    `{shape:size}` for "216 x 256" and `{frames:ranges}` for "3, 20 to 49".
    """
    return _Wording().vformat(template, (), facts) if facts else template
