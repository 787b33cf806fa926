"""The groups of patients that --by names, and all else that --metadata tells of them."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.grouping import unique
from acdc_score.core.keys import REFERENCE, Scan
from acdc_score.core.measures import NormalRange
from acdc_score.core.patients import Patients
from acdc_score.core.text import finite_number, first_few, folded
from acdc_score.errors import UsageError
from acdc_score.options.steps import AnalysisOptions
from acdc_score.results.runs import Groupings, Origin
from acdc_score.structs import Struct, replace

REGION = "region"
_MOST_NUMERIC_LEVELS = 20
_PERSONAL = re.compile(r"(patient|first|last|sur|given|family|full)?[ _]?name|.*birth.*|dob")


class ChosenGroupings(Struct, frozen=True):
    """The groupings of each run, and what there is to say of the metadata."""

    by_run: Mapping[str, Groupings]
    findings: list[Finding]
    notes: list[Note]
    surfaces_m2: Mapping[Scan, float] = MappingProxyType({})
    normal: Mapping[str, Mapping[Scan, NormalRange]] = MappingProxyType({})  # by measure

    def with_surfaces(self, origin: Origin) -> Origin:
        """The metadata's word on a patient's body counts before any other."""
        return replace(origin, surfaces_m2={**origin.surfaces_m2, **self.surfaces_m2})


def choose_groupings(
    of_runs: Mapping[str, Groupings],
    patients: Patients,
    scored: Collection[Scan],
    options: AnalysisOptions,
    reads_bodies: bool = True,
    has_regions: bool = True,
) -> ChosenGroupings:
    """The groupings that --by names, or else all columns of the metadata.

    `of_runs` holds the groupings that each run brings with it, such as its folds. If it `has_regions`, --by
    also takes `region`, which is no group of patients.
    """
    columns: Groupings = {}
    findings, notes, surfaces_m2, of_body = [], [], dict[Scan, float](), dict[str, str]()
    if options.metadata:
        from acdc_score.formats.tables.metadata import read_metadata  # which a plain run does without

        columns, unknown, column, surfaces_m2, used = read_metadata(
            options.metadata, patients, scored, reads_bodies
        )
        if of_body := dict(used):
            template = "The metadata's {columns:few} give the body surface of {n:count patient}."
            notes.append(Note(template, columns=list(of_body), n=len(surfaces_m2)))
        if column != "patient":
            # A data set's own table lists all of its patients, whichever part is scored.
            rest = " {n:count row} of it name no patient of the reference." if unknown else ""
            template = "The metadata's patients are those of its column {column}." + rest
            notes.append(Note(template, column=column, n=len(unknown)))
        elif unknown:
            seen = "The metadata has patients that the reference does not: {patients:few 10}"
            problem = Problem("unexpected-case", seen, "Their rows are not used.", patients=unknown)
            findings.append(problem.at(REFERENCE, file=options.metadata.name))
    ranges: Mapping[str, Mapping[Scan, NormalRange]] = {}
    age_column = ""
    if options.normal:
        from acdc_score.formats.tables.normal_ranges import read_normal_ranges

        ranges, on_ranges, age_column = read_normal_ranges(options.normal, columns, patients, scored)
        notes += on_ranges
    # Groups are saved with each patient's level, so a person's details make none unasked.
    if personal := [name for name in columns if _PERSONAL.fullmatch(name) and not options.by]:
        notes.append(Note("Not used in the metadata: {columns:few}.", columns=personal))
    unasked = (name for name in columns if name not in (*of_body, *personal, age_column))
    names = unique(map(folded, options.by)) or list(unasked)
    available = unique(itertools.chain(["group"], columns, *of_runs.values(), [REGION] * has_regions))
    if lacking := [name for name in names if name not in available]:
        raise UsageError(
            f"--by cannot group by {first_few(lacking)}. It takes a column of --metadata, or fold for a "
            f"cross-validation experiment. Here that is: {', '.join(available)}."
        )
    offered = {run: {**groupings, **columns} for run, groupings in of_runs.items()}
    by_run = {run: {name: offer[name] for name in names if name in offer} for run, offer in offered.items()}
    notes += _notes({name: columns[name] for name in names if name in columns}, of_runs, patients)
    if has_regions and REGION in columns and REGION in map(folded, options.by):
        notes.append(Note("The regions are the metadata's. Rename that column to get base, middle and apex."))
    if "group" in names and "group" not in columns and not any(patients[scan].group for scan in scored):
        notes.append(
            Note("--by group gives no table: no Info.cfg has a Group, and --metadata has no such column.")
        )
    return ChosenGroupings(by_run, findings, notes, surfaces_m2, ranges)


def _notes(columns: Groupings, of_runs: Mapping[str, Groupings], patients: Patients) -> Iterator[Note]:
    if "group" in columns and any(patient.group for patient in patients.values()):
        yield Note(
            "The groups are those of the metadata's column group, in place of Info.cfg's diagnoses, which "
            "patients.csv keeps. Rename the column to get both."
        )
    if "fold" in columns and any("fold" in groupings for groupings in of_runs.values()):
        yield Note("The folds are those of the metadata's column fold, not those of the run's folders.")
    for name, by_patient in columns.items():
        levels = set(by_patient.values())
        n_numbers = sum(finite_number(level) is not None for level in levels)
        if n_numbers > max(_MOST_NUMERIC_LEVELS, len(levels) // 2):
            template = (
                "The metadata's column {column} has {n} different numbers, and each is a group of its own. "
                "Bin them into a few ranges, such as 40-59."
            )
            yield Note(template, column=name, n=n_numbers)
