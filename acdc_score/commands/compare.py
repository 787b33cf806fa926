"""`compare`: saved runs in one leaderboard, reading no image."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.commands.joining import unjudged_patients, with_shards_joined
from acdc_score.core.codes import GATE_CODES
from acdc_score.core.findings import Finding
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import REFERENCE, RunKey, Scan, Status, by_subject
from acdc_score.core.metrics import FURTHER_METRICS, METRICS
from acdc_score.core.patients import Patients, views_of
from acdc_score.core.text import first_few, natural_order
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options, flags_given, options_taken_by
from acdc_score.options.steps import CaseOptions, GateOptions
from acdc_score.pairing.arguments import Given, PathLike, RunPaths, distinct_names, given_paths
from acdc_score.pairing.choosing import about_chosen, choose_patients, chosen_phases, wanted_patients
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import ANALYSIS_TABLES
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.sides import side_by_side, without_indexed
from acdc_score.store.comparability import shared_reference
from acdc_score.store.manifest import MANIFEST, read_manifest
from acdc_score.store.opening import open_saved
from acdc_score.store.picking import Pick, picked_run
from acdc_score.store.saved import Saved
from acdc_score.store.upgrade import was_scored_in_doubt
from acdc_score.structs import replace
from acdc_score.summary.gates.baseline import prepare_gates
from acdc_score.summary.groupings import choose_groupings
from acdc_score.summary.summarise import summarise
from acdc_score.summary.summary import Summary
from acdc_score.version import MEASURE, SCORE


class _Entrant(NamedTuple):
    run: ScoredRun
    findings: list[Finding]
    results: Saved


def compare_results(folders: RunPaths, options: Options, out: Path | None = None) -> Outcome:
    """`out` is where the results will be saved. If that is one of the folders, nothing of it may be lost."""
    paths = given_paths(folders, is_there=_is_there)
    picks = [picked_run(folder.path) for folder in paths]
    kind = MEASURE if are_measures(folders) else SCORE
    opened = _opened(picks, options.cases.view, kind)
    paths = [folder._replace(path=pick.folder) for folder, pick in zip(paths, picks, strict=True)]
    paths, joined, notes = with_shards_joined(paths, opened)
    is_comparison = len(joined) > 1 or joined[0] is opened[0]  # or else the shards of one command
    if kind == MEASURE and is_comparison:
        from acdc_score.commands.trend import follow_trend  # which loads SciPy

        trend = follow_trend(paths, joined, options)
        return replace(trend, notes=[*notes, *trend.notes])
    if kind == MEASURE:
        options = _for_measures(options, joined[0].runs)
    entrants = _without_dropped(_entrants(paths, joined), options.cases.drop)
    saved = [results for results in joined if any(entrant.results is results for entrant in entrants)]
    reference, runs = shared_reference(saved), [entrant.run for entrant in entrants]
    metrics = tuple(name for name in METRICS if all(name in run.scores.metrics for run in runs))
    options = _for_saved_runs(options, runs, metrics, saved[0].nsd_tolerance_mm)
    names = [name for run in runs for name in (run.name, run.method) if name]
    baseline = prepare_gates(names, reference.dataset, metrics, options, kind)

    chosen = _chosen_scans(runs, reference, options.cases)
    phases = chosen_phases(reference.dataset.phases, options.cases)
    counted = set().union(*chosen.values())
    patients = Patients.of(patient for scan, patient in reference.patients.items() if scan in counted)
    groupings = choose_groupings(
        {run.name: run.groupings for run in runs}, reference.patients, patients, options.analysis
    )
    findings = list(groupings.findings)
    is_gated = options.gates != GateOptions() and not options.cases.patients
    for run, saved_findings, results in entrants:
        findings += unjudged_patients(run) if is_gated and all(results is not each for each in opened) else ()
        findings += about_chosen(saved_findings, chosen[run.name], reference.patients, options.cases.phase)
    cases = {
        key: case for key, case in reference.cases.items() if key.scan in counted and key.frame in phases
    }
    reference = Reference(reference.dataset, patients, cases)
    for at, run in enumerate(runs):
        run = run.only(chosen[run.name], phases)
        run = _with_columns(run, reference.dataset.structures, metrics, options.analysis.is_saved)
        run = replace(
            _under_old_doubts(run, findings, options.reading.ignore),
            groupings={**run.groupings, **groupings.by_run[run.name]},
            origin=groupings.with_surfaces(run.origin),
            measures=without_indexed(run.measures, groupings.surfaces_m2),
            true_measures=run.true_measures and without_indexed(run.true_measures, groupings.surfaces_m2),
        )
        runs[at] = side_by_side(run, reference, phases)
        if (runs[at].scans, phases) != (entrants[at].run.scans, reference.dataset.phases):
            runs[at] = replace(runs[at], shard=None)  # what it has saved for joining is of more cases
    for results in (results for results in opened if out and _is_same(results.folder, out)):
        _require_kept(
            results, [run for run, entrant in zip(runs, entrants, strict=True) if entrant.results is results]
        )
    notes += groupings.notes
    summary = Summary(
        runs, reference, options, findings, notes, baseline, is_comparison, normal=groupings.normal
    )
    outcome = summarise(summary, kind)
    old = {
        finding for entrant in entrants for finding in entrant.findings if not was_scored_in_doubt(finding)
    }
    n_saved = (
        len(by_subject(shared_reference(saved).patients))
        if options.cases.patients or options.cases.common
        else 0
    )
    return replace(
        outcome, old_findings=old, n_patients_offered=n_saved * (n_saved > len(by_subject(patients)))
    )


def _for_measures(options: Options, runs: Sequence[ScoredRun]) -> Options:
    """Joined shards of `measure` take its options, and keep their groups."""
    taken = {"drop", *(option.name for option in options_taken_by("measure"))}
    if idle := [flag for name, flag in flags_given(options, "compare").items() if name not in taken]:
        raise UsageError(f"These are shards of measure, which takes no {first_few(idle)}.")
    analysis = options.analysis
    by = analysis.by if analysis.by or analysis.metadata else tuple(runs[0].groupings)
    return replace(options, analysis=replace(analysis, by=by))


def _for_saved_runs(
    options: Options, runs: Sequence[ScoredRun], metrics: Sequence[str], nsd_tolerance_mm: float
) -> Options:
    """With the metrics and the analysis that all runs have."""
    if lacking := [
        name for name in (*options.metrics.geometric, *options.metrics.also) if name not in metrics
    ]:
        raise UsageError(
            f"Not all of these results have {lacking[0]}. Score the runs again with --also {lacking[0]}."
        )
    asked = replace(
        options.metrics.adding(*(name for name in metrics if name in FURTHER_METRICS)),
        nsd_tolerance=nsd_tolerance_mm,
    )
    all_analysed = all(run.interior for run in runs if run.scores.cases) and any(run.interior for run in runs)
    return replace(options, metrics=asked, analysis=replace(options.analysis, is_saved=all_analysed))


def _with_columns(
    run: ScoredRun, structures: Sequence[str], metrics: Sequence[str], keeps_analysis: bool
) -> ScoredRun:
    interior = run.interior.only(None, structures, metrics) if run.interior and keeps_analysis else None
    dropped = () if keeps_analysis else ANALYSIS_TABLES
    details = {table: rows for table, rows in run.details.items() if table not in dropped}
    return replace(run, scores=run.scores.only(None, structures, metrics), interior=interior, details=details)


def _is_there(path: PathLike) -> bool:
    return os.path.lexists(path) or bool(picked_run(Path(path)).name)


def _opened(picks: Sequence[Pick], view: str | None, kind: str) -> list[Saved]:
    """A long axis that --view has stated for one folder holds for all whose names have no view."""
    saved = [open_saved(pick.folder, kind, view) for pick in picks]
    stated = views_of(
        each for results in saved for each in results.reference.patients.values() if not each.view_spelling
    )
    if stated and view is None:
        saved = [open_saved(pick.folder, kind, stated[0]) for pick in picks]
    return [
        pick.out_of(results) if pick.name else results for pick, results in zip(picks, saved, strict=True)
    ]


def _require_kept(results: Saved, runs: Sequence[ScoredRun]) -> None:
    """`runs` are what has become of the folder's own."""
    by_name = {run.name: run for run in runs}
    losses = [] if results.is_whole else ["its other runs"]
    for old in results.runs:
        if (new := by_name.get(old.name)) is None:
            losses.append(f"the run {old.name}, or its name. Name a run that you add, as NAME=PATH")
        elif (new.scores.cases, new.scans) != (old.scores.cases, old.scans):
            losses.append(f"cases of {old.name}")
        elif lacking := [name for name in old.scores.metrics if name not in new.scores.metrics]:
            losses.append(f"{lacking[0]}, which not all runs have")
        elif old.interior and old.scores.cases and not new.interior:
            losses.append("its analysis. Score the run that you add with --analyze")
    if losses:
        raise UsageError(
            f"{results.folder} is one of the results to compare, and would lose {losses[0]}. It is "
            "not overwritten: choose another folder with -o."
        )


def _under_old_doubts(run: ScoredRun, findings: Sequence[Finding], ignore: Collection[str]) -> ScoredRun:
    """Releases up to 1.1.0 scored a doubtful input as it lay. Such a run gets no figure without --ignore."""
    codes = {
        each.code for each in findings if each.run in (REFERENCE, run.name) and was_scored_in_doubt(each)
    }
    ignored = sorted({*run.ignored, *codes.intersection(ignore)})
    return replace(run, ignored=ignored, is_withheld=bool(codes.difference(ignore)))


def _entrants(paths: Sequence[Given], saved: Sequence[Saved]) -> list[_Entrant]:
    """Each run under its new name. Gates are left behind: they belong to the command that set them."""
    members = []
    for folder, results in zip(paths, saved, strict=True):
        if folder.name and len(results.runs) != 1:
            names = first_few(run.name for run in results.runs)
            raise UsageError(f"{folder.name}={folder.path} names one run, but the folder holds {names}.")
        members += [(folder, results, run) for run in results.runs]
    parts = [[folder.name] if folder.name else [*folder.parts, run.name] for folder, _, run in members]
    # Where runs have one name and each is alone in its folder, as after `host`, only the folders tell.
    for alike in group_by(range(len(parts)), lambda at: parts[at][-1]).values():
        if alike[1:] and all(_is_named_by_folder(*members[at][:2]) for at in alike):
            for at in alike:
                parts[at].pop()
    entrants = []
    for name, (folder, results, run) in zip(distinct_names(parts), members, strict=True):
        about_it = (finding for finding in results.findings if finding.run in (REFERENCE, run.name))
        findings = (finding for finding in about_it if finding.code not in GATE_CODES)
        renamed = replace(run, key=RunKey(name), method=None if folder.name else folder.method or run.method)
        entrants.append(
            _Entrant(renamed, [replace(each, run=each.run and name) for each in findings], results)
        )
    return sorted(entrants, key=lambda entrant: natural_order(entrant.run.name))


def _is_named_by_folder(folder: Given, results: Saved) -> bool:
    return not folder.name and results.is_whole and len(results.runs) == 1 and folder.path.is_dir()


def _chosen_scans(
    runs: Sequence[ScoredRun], reference: Reference, options: CaseOptions
) -> dict[str, set[Scan]]:
    """By run. Never one that it was not scored on."""
    present = {}
    for run in runs:
        statuses = zip(run.scores.cases, run.scores.statuses[:, 0], strict=True)
        with_a_file = {key.scan for key, status in statuses if status != Status.MISSING}
        present[run.name] = with_a_file if run.scores.cases else set(run.scans)
    chosen = choose_patients(present, wanted_patients(reference.patients, options), options)
    for run in runs:
        if (
            options.patients
            and not options.subset
            and run.scans
            and (lacking := chosen[run.name] - set(run.scans))
        ):
            names = first_few(reference.patients[scan] for scan in sorted(lacking))
            raise UsageError(
                f"{run.name} was not scored on {names}, which --patients lists. Add --common, "
                "or score it again."
            )
    return {run.name: chosen[run.name].intersection(run.scans) for run in runs}


def _without_dropped(entrants: Sequence[_Entrant], dropped: Collection[str]) -> list[_Entrant]:
    """A method's name stands for all of its runs."""
    names = dict.fromkeys(name for run, _, _ in entrants for name in (run.name, run.method) if name)
    if unknown := [name for name in dropped if name not in names]:
        raise UsageError(f"--drop names no run: got {unknown[0]!r}, and the runs are {first_few(names, 20)}.")
    if not (kept := [each for each in entrants if {each.run.name, each.run.method}.isdisjoint(dropped)]):
        raise UsageError("--drop leaves no run to compare.")
    return kept


def _is_same(results: Path, folder: Path) -> bool:
    return folder.exists() and folder.samefile(results if results.is_dir() else results.parent)


def are_measures(folders: RunPaths) -> bool:
    """Whether the first of these results is of `measure`."""
    folder = picked_run(given_paths(folders, _is_there)[0].path).folder
    manifest = folder if folder.name == MANIFEST else folder / MANIFEST
    return manifest.is_file() and read_manifest(manifest).get("kind") == MEASURE


def is_among(folder: Path, folders: RunPaths) -> bool:
    """Whether a folder is one of those that are compared."""
    return any(_is_same(picked_run(given.path).folder, folder) for given in given_paths(folders, _is_there))
