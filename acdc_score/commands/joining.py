"""Joins the shards among saved results into the runs that they were cut from."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import REFERENCE, Scan, in_natural_order
from acdc_score.core.measures import MeasureTable, MeasureValue, joined_tables
from acdc_score.core.patients import Patients, subject_key
from acdc_score.core.text import first_few
from acdc_score.errors import ResultsError
from acdc_score.pairing.arguments import Given
from acdc_score.results.review import Review
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.results.shards import LeftOut, Shard
from acdc_score.results.sides import missing_values, side_by_side, with_biplane
from acdc_score.store.comparability import shared_reference
from acdc_score.store.saved import Saved
from acdc_score.structs import replace
from acdc_score.summary.review import review_of_maps, review_of_table

Value = TypeVar("Value")
# Without a reference, the last is told of each patient on its own.
_OF_WHOLE_RUNS = ("repaired", "looks-flipped", "labels-look-swapped", "phases-look-swapped")


class Joined(NamedTuple):
    """The results to compare, each with its path. Joined ones stand where their first shard did."""

    paths: list[Given]
    saved: list[Saved]
    notes: list[Note]


def with_shards_joined(paths: Sequence[Given], saved: Sequence[Saved]) -> Joined:
    """Results that are no shards, or that a name sets apart, stay as they are."""
    places: dict[tuple[str, str], list[int]] = {}  # by the run's name and digest
    for at, (path, results) in enumerate(zip(paths, saved, strict=True)):
        for run in results.runs if not (path.name or path.method) else ():
            places.setdefault((run.name, run.shard.digest) if run.shard else ("", ""), []).append(at)
    notes, groups = [], dict[tuple[int, ...], list[str]]()  # the names of the runs that these places hold
    for (name, digest), of_run in places.items():
        shards = [_shard_of(_run_in(saved[at], name)) for at in of_run if digest]
        if repeated := [each for each, n in Counter(_all(s.patients for s in shards)).items() if n > 1]:
            template = "{n} results of {run} share {patients:few}, so they are not joined."
            notes.append(Note(template, n=len(shards), run=name, patients=repeated))
        elif shards[1:]:
            groups.setdefault(tuple(of_run), []).append(name)
            notes.append(_on_joining(name, shards))
    parents = {
        group: Path(os.path.commonpath([paths[at].path.absolute() for at in group])) for group in groups
    }
    joined = Joined([], [], notes)
    for at, (path, results) in enumerate(zip(paths, saved, strict=True)):
        for group in (group for group in groups if group[0] == at):
            is_own = list(parents.values()).count(parents[group]) == 1 and len(group) < len(paths)
            joined.paths.append(path._replace(path=parents[group]) if is_own else path)
            joined.saved.append(_joined_results([saved[place] for place in group], groups[group]))
        taken = {name for group, names in groups.items() if at in group for name in names}
        if rest := [run for run in results.runs if run.name not in taken]:
            joined.paths.append(path)
            joined.saved.append(results._replace(runs=rest, is_whole=False) if taken else results)
    return joined


def _all(parts: Iterable[Iterable[Value]]) -> list[Value]:
    return [item for part in parts for item in part]


def _run_in(results: Saved, name: str) -> ScoredRun:
    return next(run for run in results.runs if run.name == name)


def _shard_of(run: ScoredRun) -> Shard:
    assert run.shard
    return run.shard


def _lacking(shards: Sequence[Shard]) -> list[str]:
    held = set(_all(shard.patients for shard in shards))
    return [name for name in shards[0].all_patients if name not in held]


def _on_joining(run: str, shards: Sequence[Shard]) -> Note:
    lacking = _lacking(shards)
    rest = " No shard has {lacking:few 100}." if lacking else ""
    return Note("{n} shards were joined into {run}." + rest, n=len(shards), run=run, lacking=lacking)


def _joined_results(parts: Sequence[Saved], names: Sequence[str]) -> Saved:
    reference = shared_reference(parts)
    if len({case.has_spacing for case in reference.cases.values()}) > 1:
        raise ResultsError(
            "The shards cannot be joined (suspect-reference-spacing): only some of the reference has a voxel "
            "size. Restore its headers, and score again."
        )
    runs = [_joined_run([_run_in(part, name) for part in parts], reference) for name in names]
    findings = [each for each in _all(part.findings for part in parts) if each.run in (REFERENCE, *names)]
    for run in runs:
        _require_one_verdict(run, parts)
        told = {each.patient for each in findings if each.run == run.name}
        findings += missing_values(run, reference.patients, told) if run.true_measures is not None else ()
    return parts[0]._replace(reference=reference, runs=runs, findings=_of_whole(findings, len(parts)))


def _require_one_verdict(run: ScoredRun, parts: Sequence[Saved]) -> None:
    """A flip or a swap of the whole run may show in some shards alone, as round hearts hide it."""
    for code in _OF_WHOLE_RUNS if run.true_measures is not None else _OF_WHOLE_RUNS[:-1]:
        counts = [
            (
                part.folder,
                len({each.patient for each in part.findings if (each.run, each.code) == (run.name, code)}),
                n_scans,
            )
            for part in parts
            if (n_scans := len(_run_in(part, run.name).scans))
        ]
        seeing = [folder for folder, n, n_scans in counts if 2 * n > n_scans]
        # One patient with an error may be just one bad file, and fails the command anyway.
        is_of_several = sum(n for _, n, _ in counts) > (code != "repaired")
        if (
            seeing
            and is_of_several
            and (blind := [folder for folder, _, _ in counts if folder not in seeing])
        ):
            raise ResultsError(
                f"The shards of {run.name} cannot be joined: most patients have the finding {code} in "
                f"{first_few(seeing)}, but not in {first_few(blind)}, where the same fault may have gone "
                "unseen. Mend the run's files, or score it with one command."
            )


def unjudged_patients(run: ScoredRun) -> Iterator[Finding]:
    """The error of a joined run that is put to a gate while a shard is lacking."""
    if run.shard:
        seen = "No shard has {lacking:few}, so the gates cannot judge the whole run"
        yield Problem("requirement-failed", seen, "Add the shard.", lacking=_lacking([run.shard])).at(
            run.name
        )


def _of_whole(findings: Sequence[Finding], n_shards: int) -> list[Finding]:
    """That a shard has no case says nothing of the run, unless all of them say it."""
    empty = group_by((each for each in findings if each.code == "no-cases"), lambda each: each.run)
    return [each for each in findings if each.code != "no-cases" or len(empty[each.run]) >= n_shards]


def _joined_run(parts: Sequence[ScoredRun], reference: Reference) -> ScoredRun:
    first, patients, shards = parts[0], reference.patients, list(map(_shard_of, parts))
    shard = Shard(
        shards[0].digest,
        shards[0].all_patients,
        _all(each.patients for each in shards),
        _all(each.left_out for each in shards),
        _all(each.true_left_out for each in shards),
        _all(each.reviewed for each in shards),
        _merged(each.cine_signs for each in shards),
    )
    measures = joined_tables([*(run.measures for run in parts), _table_of(shard.left_out, patients)])
    true = joined_tables(
        [*(run.true_measures or {} for run in parts), _table_of(shard.true_left_out, patients)]
    )
    checked = [run.overlap for run in parts if run.overlap is not None]  # against --splits
    tables = {table: None for run in parts for table in run.details}
    run = replace(
        first,
        scans=sorted((_scan_of(name, patients) for name in shard.patients), key=in_natural_order),
        scores=Scores.joined([run.scores for run in parts]),
        measures=measures,
        true_measures=None if first.true_measures is None else true,
        details={table: _in_order([run.details.get(table, {}) for run in parts]) for table in tables},
        interior=first.interior and Scores.joined([run.interior for run in parts if run.interior]),
        groupings={
            by: _merged([run.groupings.get(by, {}) for run in parts])
            for by in _merged([run.groupings for run in parts])
        },
        ignored=sorted(set(_all(run.ignored for run in parts))),
        repaired=sorted(set(_all(run.repaired for run in parts))),
        origin=replace(first.origin, models=sorted(set(_all(run.origin.models for run in parts)))),
        shard=shard if _lacking(shards) else None,
        overlap=set(_all(checked)) if len(checked) == len(parts) else None,
    )
    run = replace(run, review=_review_of(run, shard, reference))
    return with_biplane(side_by_side(run, reference, _phases_of(run, reference)))


def _phases_of(run: ScoredRun, reference: Reference) -> Sequence[str]:
    return [run.reading["phase"]] if run.reading.get("phase") else reference.dataset.phases


def _review_of(run: ScoredRun, shard: Shard, reference: Reference) -> dict[Scan, Review]:
    if run.true_measures is None and not run.has_maps:
        return review_of_table(run.measures, run.scans)
    patients = reference.patients
    cases = _in_order([{_scan_of(case.patient, patients).at(case.phase): case for case in shard.reviewed}])
    of_cines = {_scan_of(name, patients): signs for name, signs in shard.cine_signs.items()}
    signs = {key: case.signs for key, case in cases.items()}
    dice = {key: case.dice_with_rivals for key, case in cases.items()}
    return review_of_maps(signs, reference.dataset.structures, dice, of_cines)


def _scan_of(name: str, patients: Patients) -> Scan:
    return patients.by_spelling[subject_key(name)]


def _table_of(values: Iterable[LeftOut], patients: Patients) -> MeasureTable:
    table: MeasureTable = {}
    for each in values:
        number = math.nan if each.number is None else each.number
        table.setdefault(each.measure, {})[_scan_of(each.patient, patients)] = MeasureValue(
            number, each.status
        )
    return table


def _merged(parts: Iterable[Mapping[Any, Value]]) -> dict[Any, Value]:
    return {key: value for part in parts for key, value in part.items()}


def _in_order(parts: Iterable[Mapping[Any, Value]]) -> dict[Any, Value]:
    merged = _merged(parts)
    return {key: merged[key] for key in sorted(merged, key=in_natural_order)}
