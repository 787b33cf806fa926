"""A plain table. It stands in for a DataFrame because importing pandas takes longer than scoring a run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from acdc_score.core.keys import RunKey
from acdc_score.core.patients import Patient

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = tuple[Any, ...]  # an undefined float is NaN, an undefined count None
RowType = TypeVar("RowType", bound=Row)
Origin = TypeVar("Origin")

# A column of these types holds values, which become text when the table is saved.
RUN, PATIENT = "run", "patient"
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


@dataclass(frozen=True)
class Table(Generic[RowType]):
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

        return pd.DataFrame(list(self.rows), columns=list(self.types))


@dataclass(frozen=True)
class TableRecord(Generic[Origin]):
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
        if (rows := list(record.rows(source))) or record.is_wanted:
            types = column_types(record.row_type) | dict.fromkeys(record.more_columns(source), "number")
            tables[record.name] = Table(types, rows)
    return tables
