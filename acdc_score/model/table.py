"""A plain table. It stands in for a DataFrame because importing pandas takes longer than scoring a run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = tuple[Any, ...]  # an undefined float is NaN, an undefined count None


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: Sequence[Row]

    def records(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)

    def select(self, *columns: str) -> "Table":
        positions = [self.columns.index(column) for column in columns]
        return Table(columns, [tuple([row[position] for position in positions]) for row in self.rows])

    def keyed(self, *columns: str) -> dict[Row, dict[str, Any]]:
        """Each record under its values in these columns."""
        return dict(zip(self.select(*columns).rows, self.records(), strict=True))

    def grouped(self, *columns: str) -> dict[Row, "Table"]:
        """The rows that share their values in these columns, in order of first appearance."""
        groups: dict[Row, list[Row]] = {}
        for key, row in zip(self.select(*columns).rows, self.rows, strict=True):
            groups.setdefault(key, []).append(row)
        return {key: Table(self.columns, rows) for key, rows in groups.items()}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self.rows), columns=list(self.columns))


def joined(columns: Sequence[str], parts: Iterable[Iterable[Row]]) -> Table:
    return Table(tuple(columns), [row for part in parts for row in part])
