"""Sorting values into groups, in the order in which they come."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")
_Label = TypeVar("_Label")


def group_by(items: Iterable[_Item], label_of: Callable[[_Item], _Label]) -> dict[_Label, list[_Item]]:
    """The items under their labels. Unlike with `itertools.groupby`, they need not be sorted."""
    groups: dict[_Label, list[_Item]] = {}
    for item in items:
        groups.setdefault(label_of(item), []).append(item)
    return groups


def unique(items: Iterable[_Item]) -> list[_Item]:
    """The items without their repeats."""
    return list(dict.fromkeys(items))
