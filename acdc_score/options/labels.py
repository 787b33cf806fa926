"""The values of --labels and --dataset."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from acdc_score.core.findings import Note
from acdc_score.core.keys import ALL, PHASES, SINGLE
from acdc_score.core.labels import COLOUR, MOST_CODES, Labels, usual_structure, value_text
from acdc_score.core.text import first_few
from acdc_score.datasets.dataset import Dataset
from acdc_score.datasets.presets import PRESETS
from acdc_score.errors import UsageError
from acdc_score.options.checks import texts
from acdc_score.structs import replace

MOST_LABEL_VALUE = 65_535
_MOST_JSON_LETTERS = 1 << 26

_VALUE = "(?:[0-9]{1,7}|#[0-9a-fA-F]{6})"
_ENTRY = rf"[,;\s]*([^,;=:+\s][^,;=:]{{0,99}}?)\s*[=:]\s*({_VALUE}(?:\s*\+\s*{_VALUE})*)(?![^,;\s])"
_RESERVED = {word.upper() for word in (ALL, SINGLE, *PHASES)}


def parse_labels(flag: str, value: Any) -> Labels:
    if isinstance(value, Mapping):
        value = {name: _joined(values) for name, values in value.items()}
    typed = ",".join(texts(flag, value))
    entries, done = [], 0
    while entry := re.compile(_ENTRY).match(typed, done):
        entries.append((entry[1], [_label_value(text.strip()) for text in entry[2].split("+")]))
        done = entry.end()
    if typed[done:].strip(",; \t\r\n") or not entries:
        raise UsageError(
            f"{flag} takes NAME=VALUE for each structure, as in lv=1,myo=2,rv=3, "
            f"and VALUE+VALUE for a union; got {typed!r}."
        )
    return labels_of(flag, entries)


def _label_value(text: str) -> int:
    """Black is the background, as 0 is."""
    if not text.startswith("#"):
        return int(text)
    return COLOUR + rgb if (rgb := int(text[1:], 16)) else 0


def _joined(values: Any) -> str:
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    return "+".join(map(str, values)) if is_list else str(values)


def labels_of(source: str, entries: Iterable[tuple[str, Iterable[int]]]) -> Labels:
    """Checks (name, values) entries as labels. `source` is the flag or the file that gave them."""
    values: dict[str, frozenset[int]] = {}
    for typed, numbers in entries:
        name = " ".join(typed.split()).upper()
        # Keys of `flat()` have `_` for all that is no letter or digit.
        taken = (re.sub(r"\W", "_", other) for other in list(values)[: MOST_CODES + 2])
        is_taken = re.sub(r"\W", "_", name) in taken
        if is_taken or name in _RESERVED or not name:
            cause = "twice" if is_taken else "as a structure, but the tables use that word"
            raise UsageError(f"{source} names {typed!r} {cause}.")
        values[name] = frozenset(numbers)
    background = values.pop("BACKGROUND", frozenset()) - {0}
    ignored = values.pop("IGNORE", frozenset())
    scored = frozenset().union(*values.values())
    every = scored | background | ignored
    are_usable = all(0 < value <= MOST_LABEL_VALUE for value in every) or all(
        COLOUR < value < 2 * COLOUR for value in every
    )
    if not (values and all(values.values()) and are_usable):
        raise UsageError(
            f"{source} needs at least one structure, and values from 1 to {MOST_LABEL_VALUE}, "
            "as in lv=1,myo=2,rv=3. Or all values are colours other than black, as in lv=#ff0000."
        )
    if max(len(every), len(values)) > MOST_CODES:
        raise UsageError(f"{source} is past the limit of {MOST_CODES} values or structures.")
    if len(set(values.values())) < len(values):
        raise UsageError(f"{source} gives two structures the very same values. Each needs its own.")
    if clashing := (scored & (background | ignored)) | (background & ignored):
        raise UsageError(
            f"{source} gives {first_few(map(value_text, sorted(clashing)))} two meanings. A value is scored, "
            "background or ignored."
        )
    return Labels.of(values, background, ignored)


def parse_dataset(flag: str, value: Any) -> Dataset:
    if str(value).casefold() in PRESETS:
        return PRESETS[str(value).casefold()]
    if not str(value).lower().endswith(".json"):
        raise UsageError(
            f"{flag} takes one of {', '.join(PRESETS)}, or nnU-Net's dataset.json; got {value!r}."
        )
    path = Path(value)
    entries, painted = _entries_of_nnunet(path)
    usual = {name: usual_structure(name) for name, _ in entries}
    # Two names for one structure cannot both become it.
    renamed = {name: part for name, part in usual.items() if part and list(usual.values()).count(part) == 1}
    labels = labels_of(path.name, [(renamed.get(name, name), values) for name, values in entries])
    scored = [(name, values) for name, values in entries if name.casefold() not in ("background", "ignore")]
    regions = [tuple(values) for _, values in scored]
    if len(painted) == len(regions):
        labels = replace(labels, regions=tuple(zip(regions, painted, strict=True)))
    mapping = ", ".join(
        f"{name} ({'+'.join(map(str, values))}) is {renamed.get(name, name.upper())}"
        for name, values in scored
    )
    return Dataset(path.name, labels, note=Note("In {file}, {mapping}.", file=path.name, mapping=mapping))


def _entries_of_nnunet(path: Path) -> tuple[list[tuple[str, list[int]]], list[int]]:
    """Version 2 gives each name its value or values, and version 1 each value its name.

    Also gives the value that is painted for each region, if it has regions.
    """
    try:
        with path.open(encoding="utf-8-sig") as stream:
            described = json.loads(stream.read(_MOST_JSON_LETTERS))
        labels = described["labels"]
        painted = list(map(_whole_number, described.get("regions_class_order") or ()))
        if all(key.strip().isdigit() and isinstance(name, str) for key, name in labels.items()):
            pairs = [(name, [key]) for key, name in labels.items()]
        else:
            pairs = [(name, value if isinstance(value, list) else [value]) for name, value in labels.items()]
        entries = [(name, list(map(_whole_number, values))) for name, values in pairs]
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f'{path} is no dataset.json of nnU-Net, with whole numbers as in "labels": {{"LV": 1}} ({error}).'
        ) from None
    return [(name, values) for name, values in entries if values != [0]], painted


def _whole_number(value: object) -> int:
    """A label's value. It may be 1.0, as a script that takes its labels from an array of floats writes."""
    if digits := re.fullmatch(r"(-?[0-9]+)(\.0+)?", str(value).strip()):
        return int(digits[1])
    raise ValueError(f"it has {value!r}")
