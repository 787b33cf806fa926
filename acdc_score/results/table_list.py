"""Declaring a saved table by the function that gives its rows."""

from collections.abc import Callable, Iterable
from typing import Any

from acdc_score.core.table import Origin, Row, TableRecord


class TableList(list[TableRecord[Origin]]):
    """The tables of one kind of results, in the order in which they are saved."""

    def table(self, name: str, row_type: type[Row], **when_and_what: Any) -> Callable[..., Any]:
        """A decorator that adds a function's rows as a table. The keywords are those of `TableRecord`.

        The function's docstring starts with "A row per", and describes the table in the manual.
        """

        def add(rows: Callable[[Origin], Iterable[Row]]) -> Callable[[Origin], Iterable[Row]]:
            row_is = " ".join((rows.__doc__ or "").split()).removeprefix("A row per ").removesuffix(".")
            self.append(TableRecord(name, row_type, row_is, rows, **when_and_what))
            return rows

        return add
