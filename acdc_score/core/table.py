"""A plain table. It stands in for a DataFrame because importing pandas takes longer than scoring a run."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from acdc_score.core.keys import RunKey
from acdc_score.core.patients import Patient
from acdc_score.structs import Struct

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = tuple[Any, ...]  # an undefined float is NaN, an undefined count None
RowType = TypeVar("RowType", bound=Row)
Origin = TypeVar("Origin")

# A column of these types holds values, which become text when the table is saved.
RUN, PATIENT = "run", "patient"
_MOST_ROWS_HELD, _ROWS_PER_BLOCK = 30_000, 1024
_TYPE_NAMES: dict[object, str] = {
    str: "text",
    bool: "flag",
    int: "count",
    int | None: "count",
    float: "number",
    RunKey: RUN,
    Patient: PATIENT,
}


def column_types(row_type: type[Row]) -> dict[str, str]:
    """The columns that a NamedTuple declares. A field named `class_` is the column `class`."""
    return {name.removesuffix("_"): _TYPE_NAMES[kind] for name, kind in row_type.__annotations__.items()}


class RowsMadeAnew(Sequence[RowType]):
    """Rows that are not held, but made again each time that they are gone through."""

    def __init__(self, make: Callable[[], Iterable[RowType]]) -> None:
        self._make = make

    def __iter__(self) -> Iterator[RowType]:
        return iter(self._make())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, at: Any) -> Any:
        return list(iter(self))[at]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(iter(self)),)


def rows_from(make: Callable[[], Iterable[RowType]]) -> Sequence[RowType]:
    """What `make` gives: as a list, unless that would take much memory."""
    rows = list(itertools.islice(make(), _MOST_ROWS_HELD + 1))
    return rows if len(rows) <= _MOST_ROWS_HELD else RowsMadeAnew(make)


def in_blocks(rows: Iterable[RowType]) -> Iterator[list[RowType]]:
    """So that rows can be worked on column by column, without all being held."""
    remaining = iter(rows)
    while block := list(itertools.islice(remaining, _ROWS_PER_BLOCK)):
        yield block


class Table(Struct, Generic[RowType], frozen=True):
    """Rows, with the name and the type of each column."""

    types: Mapping[str, str]  # by column: text, flag, count, number, RUN or PATIENT
    rows: Sequence[RowType]

    @staticmethod
    def of(row_type: type[RowType], rows: Iterable[RowType]) -> "Table[RowType]":
        return Table(column_types(row_type), list(rows))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.types)

    def records(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.types, row, strict=True)) for row in self.rows)

    def select(self, *columns: str) -> "Table[Row]":
        positions = [self.columns.index(column) for column in columns]
        rows = [tuple([row[position] for position in positions]) for row in self.rows]
        return Table({column: self.types[column] for column in columns}, rows)

    def keyed(self, *columns: str) -> dict[Row, RowType]:
        """Each row under its values in these columns."""
        return dict(zip(self.select(*columns).rows, self.rows, strict=True))

    def grouped(self, *columns: str) -> dict[Row, "Table[RowType]"]:
        """The rows that share their values in these columns, in order of first appearance."""
        groups: dict[Row, list[RowType]] = {}
        for key, row in zip(self.select(*columns).rows, self.rows, strict=True):
            groups.setdefault(key, []).append(row)
        return {key: Table(self.types, rows) for key, rows in groups.items()}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(iter(self.rows)), columns=list(self.types))


class TableRecord(Struct, Generic[Origin], frozen=True):
    """A table of the results, and how it follows from a command's summary."""

    name: str  # of its file, without `.csv`
    row_type: type[Row]
    row_is: str  # for the manual: what it has a row for
    rows: Callable[[Origin], Iterable[Row]]
    is_wanted: Callable[[Origin], bool] | None = lambda _source: True  # None: whenever it has a row
    more_columns: Callable[[Origin], Iterable[str]] = lambda _source: ()  # of numbers, such as one per metric


def tables_of(records: Iterable[TableRecord[Origin]], source: Origin) -> dict[str, Table[Any]]:
    """The tables that `source` gives, by name."""
    tables = {}
    for record in (record for record in records if record.is_wanted is None or record.is_wanted(source)):
        if (rows := rows_from(partial(record.rows, source))) or record.is_wanted:
            types = column_types(record.row_type) | dict.fromkeys(record.more_columns(source), "number")
            tables[record.name] = Table(types, rows)
    return tables
