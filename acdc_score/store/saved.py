"""What the manifest says of scored runs and their reference."""

from collections.abc import Sequence
from operator import methodcaller
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from acdc_score.core.findings import Finding
from acdc_score.core.keys import Key, Scan
from acdc_score.core.patients import subject_key
from acdc_score.options.parsing import Options
from acdc_score.results.files import describe
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.shards import Shard
from acdc_score.structs import asdict

_Size = Annotated[float, msgspec.Meta(gt=1e-30, lt=1e30)]


class _StoredCase(msgspec.Struct):
    digest: str
    voxel_ml: _Size | None
    grid_voxels: int
    structure_voxels: list[int]
    has_spacing: bool
    is_stack: bool


class _StoredPatient(msgspec.Struct):
    group: str
    height_cm: _Size | None
    weight_kg: _Size | None
    person: str
    view: str
    cases: dict[str, _StoredCase]


class StoredRun(msgspec.Struct):
    reading: dict[str, Any]
    groupings: dict[str, dict[str, str]]
    method: str | None
    ignored: list[str]
    repaired: list[str]
    biplane: list[str]
    has_maps: bool
    models: list[str] = []
    digest: str = ""
    shard: Shard | None = None
    overlap: list[str] | None = None


class _StoredSettings(msgspec.Struct):
    nsd_tolerance_mm: float


class StoredResults(msgspec.Struct):
    settings: _StoredSettings
    runs: Annotated[dict[str, StoredRun], msgspec.Meta(min_length=1)]
    reference: dict[str, _StoredPatient]
    structures: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    phases: tuple[str, ...]


class Saved(NamedTuple):
    """The runs of a results folder, as they were before they were summed up."""

    folder: Path
    nsd_tolerance_mm: float
    reference: Reference
    runs: list[ScoredRun]
    findings: list[Finding]
    is_whole: bool = True  # false if it is one run, picked out of several


def _settings(options: Options) -> dict[str, Any]:
    statistics, gates = options.statistics, options.gates
    return {
        "nsd_tolerance_mm": options.metrics.nsd_tolerance,
        "also": options.metrics.further,
        "measures": options.metrics.measures,
        "subset": options.cases.subset,
        "common": options.cases.common,
        "ranking": statistics.ranking,
        "against": statistics.against,
        "seed": statistics.seed,
        "resamples": statistics.resamples,
        "analyze": options.analysis.is_asked,
        "strict": gates.strict,
        "ignore": options.reading.ignore,
        "intervals": "bootstrap-t",
        "metrics": options.metrics.metrics,
        "threshold": [f"{name}={number!r}" for name, number in options.metrics.threshold],
        **{
            flag.removeprefix("--"): [f"{quantity}={number!r}" for quantity, number in limits]
            for flag, limits in gates.limits_by_flag.items()
        },
    }


def describe_runs(
    kind: str, runs: Sequence[ScoredRun], reference: Reference, options: Options
) -> dict[str, Any]:
    """The manifest, without its list of files."""
    patients, cases = reference.patients, {scan: dict[str, Any]() for scan in reference.patients}
    for key, case in reference.cases.items():
        voxel_ml = case.voxel_ml if case.has_volumes else None
        cases[key.scan][key.phase] = asdict(case) | {"voxel_ml": voxel_ml}

    def described(run: ScoredRun) -> dict[str, Any]:
        names: dict[Scan | Key, str] = {scan: str(patients[scan]) for scan in run.scans}
        names |= {key: patients[key.scan].case_name(key.phase) for key in run.scores.cases if run.groupings}
        groupings = {
            by: {subject_key(name): levels[place] for place, name in names.items() if place in levels}
            for by, levels in run.groupings.items()
        }
        fields = {name: getattr(run, name) for name in StoredRun.__struct_fields__ if hasattr(run, name)}
        biplane = sorted(str(patients[scan]) for scan in run.biplane)
        del fields["shard"]
        if run.shard:
            fields["shard"] = msgspec.to_builtins(run.shard, enc_hook=methodcaller("item"))  # NumPy's numbers
        overlap = None if run.overlap is None else [names[scan] for scan in run.scans if scan in run.overlap]
        return fields | {
            "groupings": groupings,
            "biplane": biplane,
            "overlap": overlap,
            "models": run.origin.models,
            "digest": run.origin.digest,
        }

    return describe(kind, _settings(options)) | {
        "structures": reference.dataset.structures,
        "phases": reference.dataset.phases,
        "runs": {run.name: described(run) for run in runs},
        "reference": {
            str(patient): {name: getattr(patient, name) for name in _StoredPatient.__struct_fields__[:-1]}
            | {"cases": cases[scan]}
            for scan, patient in patients.items()
        },
    }
