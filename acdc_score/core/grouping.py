"""Sorts items into lists by a key."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
GroupKey = TypeVar("GroupKey", bound=Hashable)


def grouped_by(key: Callable[[Item], GroupKey], items: Iterable[Item]) -> dict[GroupKey, list[Item]]:
    """The groups come in order of their first item, and keep the order of the items."""
    groups: dict[GroupKey, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
