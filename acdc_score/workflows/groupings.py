"""The groups of patients that --by names: columns of --metadata, and an nnU-Net experiment's folds."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

from acdc_score.errors import UsageError
from acdc_score.files.patient_tables import read_metadata
from acdc_score.findings import Finding, Problem
from acdc_score.model.cases import Patient
from acdc_score.model.options import Options
from acdc_score.model.text import some

Groupings: TypeAlias = Mapping[str, Mapping[str, str]]  # a level per patient, by name


def choose_groupings(
    own: Mapping[str, Groupings], patients: Mapping[str, Patient], scored: Collection[str], options: Options
) -> tuple[dict[str, Groupings], list[Finding]]:
    """By run. `own` holds what each run brings itself. Without --by, every column of --metadata is taken."""
    shared: Groupings = {}
    findings = []
    if options.metadata:
        shared, unknown = read_metadata(
            options.metadata, patients, {key: patients[key].name for key in scored}
        )
        if unknown:
            seen = f"The metadata has patients that the reference does not: {some(unknown, 10)}"
            findings.append(
                Problem("unexpected-case", seen, "Their rows are not used.").at(
                    "", file=options.metadata.name
                )
            )
    names = list(dict.fromkeys(name.casefold() for name in options.by)) or list(shared)
    available = dict.fromkeys(["group", *shared, *(name for groupings in own.values() for name in groupings)])
    if lacking := [name for name in names if name not in available]:
        raise UsageError(
            f"--by cannot group by {some(lacking)}. It takes a column of --metadata, or fold for an nnU-Net "
            f"experiment. Here that is: {', '.join(available)}."
        )
    offered = {run: {**groupings, **shared} for run, groupings in own.items()}
    return {
        run: {name: each[name] for name in names if name in each} for run, each in offered.items()
    }, findings
