"""`load_results`: a folder's tables, corrected where an older release saved wrong figures."""

from dataclasses import replace
from pathlib import Path

from acdc_score.core.keys import Status
from acdc_score.options.parsing import parse_options
from acdc_score.results.outcome import ResultFiles
from acdc_score.store.results import open_results
from acdc_score.store.saved import KIND, open_saved
from acdc_score.summary.people import people_of
from acdc_score.summary.summarise import summarise
from acdc_score.version import RESULTS_FORMAT

_CORRECTED = (
    "An older release saved these results. Their tables were corrected by today's rules for absent "
    "structures, "
    "unread cases and scans of one person; a report or a figure that was saved with them was not."
)
_SETTINGS = ("also", "metrics", "ranking", "against", "seed", "resamples", "subset", "common", "strict")


def load_corrected(folder: Path) -> tuple[ResultFiles, list[str]]:
    """The results, and a note if they were corrected. Results that need no correction open unchanged."""
    results = open_results(folder)
    manifest, tables = results.manifest, results.tables
    if manifest["format"] == RESULTS_FORMAT or manifest.get("kind") != KIND:
        return results, []
    saved = open_saved(folder)
    unread = {
        (run.name, saved.reference.patients[case.patient].name)
        for run in saved.runs
        for case, is_read in zip(run.scores.cases, run.scores.is_read, strict=True)
        if not is_read
    }
    moved = tables["reclassified"].select("run", "patient").rows if "reclassified" in tables else []
    if not (
        any(((run.scores.statuses == Status.SPURIOUS.value) | run.scores.absent).any() for run in saved.runs)
        or any(run.scores.cases and not run.scores.is_read.any() for run in saved.runs)
        or unread.intersection(moved)
        or people_of(saved.reference.patients)
    ):
        return results, []
    settings = {name: manifest["settings"].get(name) or None for name in _SETTINGS}
    options = parse_options("compare", **settings)
    options = replace(
        options,
        metrics=replace(options.metrics, nsd_tolerance=saved.nsd_tolerance_mm),
        analysis=replace(options.analysis, is_saved="breakdown" in tables),
    )
    new = summarise(saved.runs, saved.reference, [], [], options, None, "rankings" in tables).files
    kept = {
        **new.manifest["settings"],
        **manifest["settings"],
        "intervals": new.manifest["settings"]["intervals"],
    }
    return replace(
        results,
        manifest={**new.manifest, "settings": kept},
        tables={**new.tables, "findings": tables["findings"]},
    ), [_CORRECTED]
