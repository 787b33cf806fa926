"""Which patients each run is scored on."""

from collections.abc import Collection, Iterable, Mapping

from acdc_score.errors import UsageError
from acdc_score.findings import Finding
from acdc_score.model.cases import patient_key
from acdc_score.model.options import Options
from acdc_score.model.text import some


def choose_patients(
    present: Mapping[str, set[str]], wanted: set[str], options: Options
) -> dict[str, set[str]]:
    """`present` holds the patients that each run has; `wanted` those of the reference, or of --patients."""
    if options.subset:
        return {run: own & wanted for run, own in present.items()}
    # A run without any case has its finding, and must not empty the others' cohort.
    with_cases = {run: own for run, own in present.items() if own}
    if options.common and with_cases:
        wanted = wanted.intersection(*with_cases.values())
        if not wanted:
            raise UsageError(
                f"--common leaves no patient: {some(with_cases)} share none. Use --subset, or leave runs out."
            )
    return dict.fromkeys(present, wanted)


def about_chosen(
    findings: Iterable[Finding], chosen: Collection[str], known: Collection[str]
) -> list[Finding]:
    """Without the findings about patients of the reference that do not count."""
    return [each for each in findings if (key := patient_key(each.patient)) in chosen or key not in known]
