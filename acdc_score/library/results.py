"""The results of a job, as tables, as plain numbers and in a notebook."""

import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acdc_score.core.findings import FindingRow, Note, passes
from acdc_score.core.table import Table
from acdc_score.core.text import first_few
from acdc_score.errors import UsageError
from acdc_score.pairing.arguments import PathLike
from acdc_score.report.flat import flat_figures, notebook_exhibits, runs_in
from acdc_score.report.render.html import html_tables
from acdc_score.results.files import ResultFiles
from acdc_score.store.results import save_results

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """The tables of a results folder, as DataFrames. Changing one does not change what `save` writes.

    `score`, `measure`, `load_results` and `Scorer.results` make it. A notebook shows its main tables.

    Attributes
    ----------
    notes
        What the command would print as notes. They are not saved.
    """

    def __init__(
        self,
        stored: ResultFiles | Callable[[], ResultFiles],
        notes: Iterable[Note] = (),
        means: Mapping[str, Table[Any]] | None = None,
    ) -> None:
        """`stored` may be a function, which is called on first use. `flat` then works from `means`."""
        self._source, self._means = stored, means
        self.notes = list(map(str, notes))

    @cached_property
    def _stored(self) -> ResultFiles:
        return self._source() if callable(self._source) else self._source

    def flat(self, run: str | None = None) -> dict[str, float]:
        """One run's means and clinical statistics as plain floats, for a logger.

        Parameters
        ----------
        run
            Whose, if there are several.

        Returns
        -------
        dict
            With keys such as `dice_lv`, `hd95_mm_rv_es` and `lv_ef_mae`, in the units of the tables. What is
            undefined is left out.

        Raises
        ------
        UsageError
            There are several runs, and `run` names none of them.
        """
        tables = self._means or self._stored.tables
        runs = runs_in(tables)
        if run not in runs and (run is not None or len(runs) > 1):
            example, names = f"flat({next(iter(runs), 'run')!r})", first_few(runs, 20)
            raise UsageError(f"flat() needs one of the runs, as in {example}. They are: {names}.")
        return {figure.key: figure.value for figure in flat_figures(tables, run or next(iter(runs), ""))}

    @cached_property
    def tables(self) -> "Mapping[str, pd.DataFrame]":
        """Every table, under its file's name without `.csv`: `pairs`, `slices` and so on."""
        return {name: table.to_frame() for name, table in self._stored.tables.items()}

    def _table(self, name: str) -> "pd.DataFrame":
        if name not in self.tables:
            raise AttributeError(f"These results have no {name}. Their tables are: {', '.join(self.tables)}.")
        return self.tables[name]

    @property
    def cases(self) -> "pd.DataFrame":
        """A row per case and structure, with a column per metric."""
        return self._table("cases")

    @property
    def patients(self) -> "pd.DataFrame":
        """A row per patient and clinical measure."""
        return self._table("patients")

    @property
    def geometric(self) -> "pd.DataFrame":
        """The means of the metrics, with their intervals."""
        return self._table("geometric")

    @property
    def clinical(self) -> "pd.DataFrame":
        """Bias, limits of agreement and more, per clinical measure."""
        return self._table("clinical")

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """A row per run, by rank."""
        return self._table("leaderboard")

    @property
    def measures(self) -> "pd.DataFrame":
        """Of `measure`: a row per patient, with a column per clinical measure."""
        return self._table("measures")

    @property
    def review(self) -> "pd.DataFrame":
        """A row per patient, the most doubtful first, with the reasons."""
        return self._table("review")

    @property
    def findings(self) -> "pd.DataFrame":
        """Every error and warning."""
        return self._table("findings")

    @property
    def manifest(self) -> dict[str, Any]:
        """manifest.json, without its list of files."""
        return dict(json.loads(json.dumps(self._stored.manifest)))

    @property
    def ok(self) -> bool:
        """Whether the command would exit with status 0."""
        rows = itertools.starmap(FindingRow, self._stored.tables["findings"].select(*FindingRow._fields).rows)
        return passes(rows, self._stored.manifest["settings"]["strict"])

    def save(self, folder: PathLike | None = None) -> None:
        """Write the same results as the command would, byte for byte.

        Parameters
        ----------
        folder
            Earlier results in it are replaced whole, and its other files are left alone. By default it is
            the command's: `acdc-results`, or `acdc-measures`.

        Raises
        ------
        ResultsError
            The folder cannot be written. What it held is then unchanged.
        """
        usual = "acdc-measures" if self._stored.manifest["kind"] == "measure" else "acdc-results"
        save_results(self._stored, Path(usual if folder is None else folder))

    def _repr_html_(self) -> str:
        return html_tables(notebook_exhibits(self._stored.tables))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(table.rows)}" for name, table in self._stored.tables.items())
        return f"<Results, rows of {sizes}>"
