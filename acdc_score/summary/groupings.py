"""The groups of patients that --by names: columns of --metadata, and an nnU-Net experiment's folds."""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeAlias

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import Patient
from acdc_score.core.text import count_of, finite_number, first_few, folded
from acdc_score.errors import UsageError
from acdc_score.formats.tables.metadata import read_metadata
from acdc_score.options.steps import AnalysisOptions

_MOST_NUMERIC_LEVELS = 20

Groupings: TypeAlias = Mapping[str, Mapping[str, str]]  # a level per patient, by name


def choose_groupings(
    of_runs: Mapping[str, Groupings],
    patients: Mapping[str, Patient],
    scored: Collection[str],
    options: AnalysisOptions,
) -> tuple[dict[str, Groupings], list[Finding], list[str]]:
    """By run, with findings and notes. `of_runs` holds what each brings. Without --by, all columns count."""
    shared: Groupings = {}
    findings, notes = [], []
    if options.metadata:
        shared, unknown, column = read_metadata(
            options.metadata, patients, {key: patients[key].name for key in scored}
        )
        if column != "patient":
            # A data set's own table lists all of its patients, whichever part is scored.
            rest = (
                f" {count_of(len(unknown), 'row')} of it name no patient of the reference." if unknown else ""
            )
            notes.append(f"The metadata's patients are those of its column {column}.{rest}")
        elif unknown:
            seen = f"The metadata has patients that the reference does not: {first_few(unknown, 10)}"
            findings.append(
                Problem("unexpected-case", seen, "Their rows are not used.").at(
                    "", file=options.metadata.name
                )
            )
    names = list(dict.fromkeys(folded(name) for name in options.by)) or list(shared)
    available = dict.fromkeys(
        ["group", *shared, *(name for groupings in of_runs.values() for name in groupings)]
    )
    if lacking := [name for name in names if name not in available]:
        raise UsageError(
            f"--by cannot group by {first_few(lacking)}. It takes a column of --metadata, "
            "or fold for a cross-validation "
            f"experiment. Here that is: {', '.join(available)}."
        )
    offered = {run: {**groupings, **shared} for run, groupings in of_runs.items()}
    return (
        {run: {name: offer[name] for name in names if name in offer} for run, offer in offered.items()},
        findings,
        notes + list(_notes({name: shared[name] for name in names if name in shared}, of_runs, patients)),
    )


def _notes(
    columns: Groupings, of_runs: Mapping[str, Groupings], patients: Mapping[str, Patient]
) -> Iterator[str]:
    if "group" in columns and any(patient.group for patient in patients.values()):
        yield (
            "The groups are those of the metadata's column group, in place of Info.cfg's diagnoses, which "
            "patients.csv keeps. Rename the column to get both."
        )
    if "fold" in columns and any("fold" in groupings for groupings in of_runs.values()):
        yield "The folds are those of the metadata's column fold, not those of the run's folders."
    for name, by_patient in columns.items():
        levels = set(by_patient.values())
        numbers = [level for level in levels if finite_number(level) is not None]
        if len(numbers) > max(_MOST_NUMERIC_LEVELS, len(levels) // 2):
            yield (
                f"The metadata's column {name} has {len(numbers)} different numbers, and each is a group of "
                "its own. Bin them into a few ranges, such as 40-59."
            )
