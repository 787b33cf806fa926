"""`compare`: saved runs in one leaderboard, reading no image."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.codes import GATE_CODES
from acdc_score.core.findings import Finding
from acdc_score.core.keys import Case, Status
from acdc_score.core.metrics import FURTHER_METRICS, METRICS
from acdc_score.core.text import first_few, natural_order
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options
from acdc_score.options.steps import CaseOptions
from acdc_score.pairing.arguments import Given, PathLike, RunPaths, distinct_names, given_paths
from acdc_score.pairing.planning import about_chosen, choose_patients, chosen_phases, wanted_patients
from acdc_score.results.outcome import Outcome, ReferenceFacts, ScoredRun
from acdc_score.store.comparability import shared_reference
from acdc_score.store.picking import Pick, picked_run
from acdc_score.store.saved import Saved, open_saved
from acdc_score.store.upgrade import SCORED_IN_DOUBT
from acdc_score.summary.gates.baseline import prepare_gates
from acdc_score.summary.groupings import choose_groupings
from acdc_score.summary.signature import cases_of
from acdc_score.summary.summarise import summarise


class _Entrant(NamedTuple):
    run: ScoredRun
    findings: list[Finding]
    results: Saved


def compare_results(folders: RunPaths, options: Options, out: Path | None = None) -> Outcome:
    """`out` is where the results will be saved. If that is one of the folders, nothing of it may be lost."""
    given = given_paths(folders, is_there=_is_there)
    picks = [picked_run(folder.path) for folder in given]
    given = [folder._replace(path=pick.folder) for folder, pick in zip(given, picks, strict=True)]
    saved = opened = list(map(_opened, picks))
    entrants = _without_dropped(_entrants(given, saved), options.cases.drop)
    saved = [results for results in saved if any(entrant.results is results for entrant in entrants)]
    reference = shared_reference(saved)
    runs = [entrant.run for entrant in entrants]
    all_analysed = all(run.analysis for run in runs if run.scores.cases) and any(run.analysis for run in runs)
    metrics = tuple(name for name in METRICS if all(name in run.scores.metrics for run in runs))
    if lacking := [name for name in (*options.metrics.metrics, *options.metrics.also) if name not in metrics]:
        raise UsageError(
            f"Not all of these results have {lacking[0]}. Score the runs again with --also {lacking[0]}."
        )
    asked = options.metrics.adding(*(name for name in metrics if name in FURTHER_METRICS))
    options = replace(
        options,
        metrics=replace(asked, nsd_tolerance=saved[0].nsd_tolerance_mm),
        analysis=replace(options.analysis, is_saved=all_analysed),
    )
    structures = reference.dataset.structures
    baseline = prepare_gates(
        [name for run in runs for name in (run.name, run.method) if name], reference.dataset, metrics, options
    )

    chosen = _chosen_cases(runs, reference, options.cases)
    cases = set().union(*chosen.values())
    patients = {run: {case.patient for case in chosen[run]} for run in chosen}
    counted = {case.patient for case in cases}
    scored = {key: patient for key, patient in reference.patients.items() if key in counted}
    groupings, findings, notes = choose_groupings(
        {run.name: run.groupings for run in runs}, reference.patients, scored, options.analysis
    )
    for run, saved_findings, _ in entrants:
        findings += about_chosen(saved_findings, patients[run.name], reference.patients, options.cases.phase)
    runs = [
        replace(
            _under_old_doubts(run, findings, options.reading.ignore),
            groupings={**run.groupings, **groupings[run.name]},
            analysis=run.analysis if all_analysed else None,
        ).narrowed(run.name, chosen[run.name], structures, metrics)
        for run in runs
    ]
    facts = replace(
        reference,
        patients=scored,
        cases={case: known for case, known in reference.cases.items() if case in cases},
    )
    for results in (results for results in opened if out and _is_same(results.folder, out)):
        _require_kept(
            results, [run for run, entrant in zip(runs, entrants, strict=True) if entrant.results is results]
        )
    outcome = summarise(runs, facts, findings, notes, options, baseline, is_comparison=True)
    old = {
        found
        for entrant in entrants
        for found in entrant.findings
        if not found.message.endswith(SCORED_IN_DOUBT)
    }
    return replace(outcome, old_findings=old)


def _is_there(path: PathLike) -> bool:
    return os.path.lexists(path) or bool(picked_run(Path(path)).name)


def _opened(pick: Pick) -> Saved:
    saved = open_saved(pick.folder)
    return pick.out_of(saved) if pick.name else saved


def _require_kept(results: Saved, runs: Sequence[ScoredRun]) -> None:
    """`runs` are what has become of the folder's own."""
    by_name = {run.name: run for run in runs}
    losses = [] if results.is_whole else ["its other runs"]
    for old in results.runs:
        if (new := by_name.get(old.name)) is None:
            losses.append(f"the run {old.name}, or its name. Name a run that you add, as NAME=PATH")
        elif (new.scores.cases, new.scores.patients) != (old.scores.cases, old.scores.patients):
            losses.append(f"cases of {old.name}")
        elif lacking := [name for name in old.scores.metrics if name not in new.scores.metrics]:
            losses.append(f"{lacking[0]}, which not all runs have")
        elif old.analysis and old.scores.cases and not new.analysis:
            losses.append("its analysis. Score the run that you add with --analyze")
    if losses:
        raise UsageError(
            f"{results.folder} is one of the results to compare, and would lose {losses[0]}. It is "
            "not overwritten: choose another folder with -o."
        )


def _under_old_doubts(run: ScoredRun, findings: Sequence[Finding], ignore: Collection[str]) -> ScoredRun:
    """Releases up to 1.1.0 scored a doubtful input as it lay.

    Such a run gets no figure, unless --ignore says so.
    """
    codes = {
        finding.code
        for finding in findings
        if finding.run in ("", run.name) and finding.message.endswith(SCORED_IN_DOUBT)
    }
    return replace(
        run,
        ignored=sorted({*run.ignored, *codes.intersection(ignore)}),
        is_withheld=bool(codes.difference(ignore)),
    )


def _entrants(given: Sequence[Given], saved: Sequence[Saved]) -> list[_Entrant]:
    """Each run under its new name. Gates are left behind: they belong to the command that set them."""
    for folder, results in zip(given, saved, strict=True):
        if folder.name and len(results.runs) != 1:
            names = first_few(run.name for run in results.runs)
            raise UsageError(f"{folder.name}={folder.path} names one run, but the folder holds {names}.")
    members = [
        (folder, results, run) for folder, results in zip(given, saved, strict=True) for run in results.runs
    ]
    paths = [[folder.name] if folder.name else [*folder.parts, run.name] for folder, _, run in members]
    entrants = []
    for name, (folder, results, run) in zip(distinct_names(paths), members, strict=True):
        kept = [
            finding._replace(run=name if finding.run else "")
            for finding in results.findings
            if finding.run in ("", run.name) and finding.code not in GATE_CODES
        ]
        entrants.append(
            _Entrant(
                replace(run, name=name, method=None if folder.name else folder.method or run.method),
                kept,
                results,
            )
        )
    return sorted(entrants, key=lambda entrant: natural_order(entrant.run.name))


def _without_dropped(entrants: Sequence[_Entrant], dropped: Collection[str]) -> list[_Entrant]:
    """A method's name stands for all of its runs."""
    names = dict.fromkeys(name for run, _, _ in entrants for name in (run.name, run.method) if name)
    if unknown := [name for name in dropped if name not in names]:
        raise UsageError(f"--drop names no run: got {unknown[0]!r}, and the runs are {first_few(names, 20)}.")
    kept = [
        entrant
        for entrant in entrants
        if entrant.run.name not in dropped and entrant.run.method not in dropped
    ]
    if not kept:
        raise UsageError("--drop leaves no run to compare.")
    return kept


def _chosen_cases(
    runs: Sequence[ScoredRun], reference: ReferenceFacts, options: CaseOptions
) -> dict[str, set[Case]]:
    """Never one that a run was not scored on."""
    wanted = wanted_patients(reference.patients, options)
    phases = chosen_phases(reference.dataset.phases, options)
    present = {
        run.name: {
            case.patient
            for case, statuses in zip(run.scores.cases, run.scores.statuses, strict=True)
            if statuses[0] != Status.MISSING
        }
        if run.scores.cases
        else set(run.scores.patients)
        for run in runs
    }
    chosen = choose_patients(present, wanted, options)
    for run in runs:
        lacking = chosen[run.name] - set(run.scores.patients)
        if options.patients and not options.subset and run.scores.patients and lacking:
            raise UsageError(
                f"{run.name} was not scored on {first_few(sorted(lacking))}, which --patients lists. "
                "Add --common, or score it again."
            )
    return {
        run.name: {
            case
            for case in cases_of(run.scores, reference)
            if case.patient in chosen[run.name] and case.phase in phases
        }
        for run in runs
    }


def _is_same(results: Path, folder: Path) -> bool:
    return folder.exists() and folder.samefile(results if results.is_dir() else results.parent)


def is_among(folder: Path, folders: RunPaths) -> bool:
    return any(_is_same(picked_run(given.path).folder, folder) for given in given_paths(folders, _is_there))
