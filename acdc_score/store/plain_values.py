"""Our values as nested lists of numbers and text, and back.

Unlike a pickle, such lists can name no function. Only this package's records and enums come back, and arrays
of numbers or text. A list always starts with the name of its type.
"""

import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from itertools import chain
from operator import attrgetter
from types import MappingProxyType
from typing import Any

import msgspec
import numpy as np
from zlib_ng import zlib_ng

from acdc_score.structs import Struct

_PACKAGE = "acdc_score."
_AS_THEY_ARE = frozenset((type(None), bool, int, float, bytes))
_CONTAINERS: dict[type, str] = {list: "list", tuple: "tuple", set: "set", frozenset: "frozenset"}
_PLAIN_KINDS = "biufU"  # of NumPy's types
_MOST_PACKED_BYTES = 1 << 26
_KNOWN_TEXT = "known"
_LEAST_SECRET_LETTERS = 3  # shorter text, such as ED, is kept as it is


class NotPlainError(TypeError):
    """A value has no plain form."""


NO_PLAIN_FORM = NotPlainError, UnicodeError, OverflowError


def packed(value: Any, known: Sequence[str]) -> bytes:
    """Its plain form, compressed. Raises one of `NO_PLAIN_FORM`.

    A text that is `known` is kept only as its place among those, so that it is not given away.
    """
    places = {text: [_KNOWN_TEXT, at] for at, text in enumerate(known) if len(text) >= _LEAST_SECRET_LETTERS}
    return zlib_ng.compress(msgspec.msgpack.encode(flattened(value, places.get)), 1)


def unpacked(data: bytes, known: Sequence[str]) -> Any:
    """The value that was `packed`, or None, whatever is wrong with the data."""
    with suppress(Exception):
        plain = msgspec.msgpack.decode(zlib_ng.decompressobj().decompress(data, _MOST_PACKED_BYTES))
        return rebuilt(plain, {_KNOWN_TEXT: lambda parts: known[parts[0]]})
    return None


def flattened(
    value: Any,
    text: Callable[[str, str], Any] = lambda text, _same: text,
    more_types: Mapping[Any, Callable[[Any], Any]] = MappingProxyType({}),
) -> list[Any]:
    """The plain form of a value that has parts. Raises `NotPlainError`.

    `text` gives the form of each text. It is called as a dictionary's `get` is, with the text as the default.
    `more_types` gives the form of the parts that have one of its types.
    """
    name, parts_of = _way_apart(value.__class__)
    form: list[Any] = [name]
    for part in parts_of(value):
        kind = type(part)
        if kind in _AS_THEY_ARE:
            form.append(part)
        elif kind is str:
            form.append(text(part, part))
        else:
            form.append(more_types[kind](part) if kind in more_types else flattened(part, text, more_types))
    return form


@cache
def _way_apart(kind: type) -> tuple[str, Callable[[Any], Iterable[Any]]]:
    """A type's name, and the function that gives the parts of its values."""
    if kind in _CONTAINERS:
        is_set = issubclass(kind, set | frozenset)
        return _CONTAINERS[kind], (lambda items: sorted(items, key=repr)) if is_set else iter
    if kind in (dict, MappingProxyType):
        return "dict", lambda mapping: chain.from_iterable(mapping.items())
    if kind is np.ndarray or issubclass(kind, np.number | np.bool_):
        return "array" if kind is np.ndarray else "number", _parts_of_array
    if kind.__module__.startswith(_PACKAGE):
        name = f"{kind.__module__.removeprefix(_PACKAGE)}:{kind.__qualname__}"
        if issubclass(kind, Enum):
            return name, lambda member: [member._value_]
        if issubclass(kind, tuple):
            return name, iter
        if names := getattr(kind, "__match_args__", ()):  # the fields of a struct or a dataclass
            return name, attrgetter(*names) if names[1:] else lambda record: [getattr(record, names[0])]
    raise NotPlainError(kind.__name__)


def _parts_of_array(array: Any) -> Sequence[Any]:
    if array.dtype.kind not in _PLAIN_KINDS:
        raise NotPlainError(str(array.dtype))
    return array.dtype.str.encode(), array.tobytes(), *array.shape


def rebuilt(plain: list[Any], more_types: Mapping[str, Callable[[Any], Any]]) -> Any:
    """The value of a plain form. `more_types` rebuilds what `flattened` was given forms for.

    The form is used up. For one that `flattened` did not give, it may raise any exception.
    """
    name = plain.pop(0)
    for at, part in enumerate(plain):
        if type(part) is list:
            plain[at] = rebuilt(part, more_types)
    return (more_types[name] if name in more_types else _way_together(name))(plain)


@cache
def _way_together(name: str) -> Callable[[list[Any]], Any]:
    built_in: dict[str, Callable[[list[Any]], Any]] = {
        **{name: kind for kind, name in _CONTAINERS.items()},
        "dict": lambda parts: dict(zip(in_turn := iter(parts), in_turn, strict=True)),
        "array": _array_of,
        "number": lambda parts: _array_of(parts)[()],
    }
    if name in built_in:
        return built_in[name]
    module, _, class_name = name.partition(":")
    kind = getattr(importlib.import_module(_PACKAGE + module), class_name)
    if not isinstance(kind, type) or _way_apart(kind)[0] != name:
        raise NotPlainError(name)
    if issubclass(kind, Enum):
        members = {member.value: member for member in kind}
        return lambda parts: members[parts[0]]
    if issubclass(kind, tuple):
        return partial(tuple.__new__, kind)
    if hasattr(kind, "__post_init__"):  # no code of a class may run
        raise NotPlainError(name)
    return partial(_record_of, kind)


def _record_of(kind: Any, parts: list[Any]) -> object:
    if len(parts) != len(kind.__match_args__):  # or a default would fill the gap
        raise ValueError(f"The form is shorter or longer than a {kind.__name__}")
    if issubclass(kind, Struct):
        return kind(*parts)
    vars(record := object.__new__(kind)).update(zip(kind.__match_args__, parts, strict=True))
    return record


def _array_of(parts: list[Any]) -> Any:
    type_name, data, *shape = parts
    if np.dtype(type_name.decode()).kind not in _PLAIN_KINDS:
        raise NotPlainError(type_name)
    return np.frombuffer(data, type_name.decode()).reshape(shape)
