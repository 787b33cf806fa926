"""From an option as people type it to a typed value. Each check takes the flag, for its message."""

import math
import numbers
import os
import re
import struct
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from acdc_score.core.measures import MEASURES
from acdc_score.core.metrics import METRICS
from acdc_score.core.text import Word
from acdc_score.errors import UsageError

Check: TypeAlias = Callable[[str, Any], Any]


def texts(flag: str, value: Any) -> tuple[str, ...]:
    """The values of a repeatable option. A mapping gives KEY=VALUE."""
    if isinstance(value, str):
        return (value,)
    if isinstance(value, Mapping):
        return tuple(f"{key}={item}" for key, item in value.items())
    if not isinstance(value, Iterable):
        raise UsageError(f"{flag} takes text or a list, not {value!r}.")
    return tuple(map(str, value))


def words(flag: str, value: Any) -> tuple[str, ...]:
    """The words of a repeatable option, each of whose values may hold several between commas."""
    return tuple(word.strip() for text in texts(flag, value) for word in text.split(",") if word.strip())


def text(_flag: str, value: Any) -> str:
    return str(value)


def any_of(valid: Collection[str]) -> Check:
    """A check for several of the valid words. It keeps the order in which they were typed."""

    def check(flag: str, value: Any) -> tuple[str, ...]:
        chosen = dict.fromkeys(word.casefold() for word in words(flag, value))
        if unknown := sorted(chosen.keys() - valid):
            raise UsageError(f"{flag} does not take {', '.join(unknown)}. It takes: {', '.join(valid)}.")
        return tuple(chosen)

    return check


def metrics_or_measures(flag: str, value: Any) -> tuple[str, ...]:
    """What runs can be ranked by. In data with no phase, each structure has a measure such as lv_volume."""
    volumes = (word.casefold() for word in words(flag, value) if word.casefold().endswith("_volume"))
    metrics = (name for name, metric in METRICS.items() if metric.better)
    return tuple(any_of([*metrics, *MEASURES, *volumes])(flag, value))


def subset_of(valid: Collection[str]) -> Check:
    """A check for several of the valid words. It puts them in the order of `valid`."""
    return lambda flag, value: tuple(sorted(any_of(valid)(flag, value), key=list(valid).index))


def one_of(choices: type[Word] | tuple[str, ...]) -> Check:
    def check(flag: str, value: Any) -> str:
        for choice in choices:
            if choice.casefold() == str(value).casefold():
                return choice
        raise UsageError(f"{flag} takes one of {', '.join(choices)}, not {value!r}.")

    return check


def name_pattern(flag: str, value: Any) -> str:
    try:
        pattern = re.compile(value)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(f"{flag} is not a regular expression: {error}.") from None
    if "patient" not in pattern.groupindex:
        raise UsageError(
            rf"{flag} needs the group patient, as in 'case(?P<patient>\d+)_(?P<phase>ED|ES)'. "
            "It may also have phase, view, slice, structure and person."
        )
    return str(pattern.pattern)


def whole_number(least: int, most: float = math.inf) -> Check:
    def check(flag: str, value: Any) -> int:
        if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
            bounds = f"from {least} to {most}" if most < math.inf else f"of {least} or more"
            raise UsageError(f"{flag} takes a whole number {bounds}, not {value!r}.")
        return int(value)

    return check


def millimetres(flag: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise UsageError(f"{flag} takes a distance of 0 mm or more, not {value!r}.")
    return abs(float(value))


def voxel_size(flag: str, value: Any) -> tuple[float, ...]:
    """A voxel size, rounded to single precision as in files, so that both give one signature."""
    try:
        typed = re.split(r"[\s,;x×]+", value.strip()) if isinstance(value, str) else value
        steps = tuple(map(float, typed))
    except (TypeError, ValueError):
        steps = ()
    if len(steps) not in (2, 3) or not all(1e-6 <= step <= 1e6 for step in steps):
        raise UsageError(f"{flag} takes two or three sizes in mm, as in 1.5,1.5,10; got {value!r}.")
    return struct.unpack(f"{len(steps)}f", struct.pack(f"{len(steps)}f", *steps))


def path(flag: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{flag} takes the path of a file or folder, not {value!r}.")
    return Path(value)


def switch(flag: str, value: Any) -> bool:
    if value not in (True, False):
        raise UsageError(f"{flag} is True or False, not {value!r}.")
    return bool(value)
