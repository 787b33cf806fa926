"""--baseline: one saved run that no new run may fall behind."""

from collections.abc import Iterator, Sequence

from acdc_score.core.keys import ALL
from acdc_score.core.measures import MEASURES, volume_name
from acdc_score.core.metrics import GeometricMean
from acdc_score.core.patients import Patients
from acdc_score.core.text import first_few
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import ResultsError, UsageError
from acdc_score.options.limits import Limit, unknown_name
from acdc_score.options.parsing import Options
from acdc_score.options.quantities import ClinicalStatistic, mean_behind
from acdc_score.options.steps import GateOptions
from acdc_score.pairing.arguments import require_rival
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.store.saved import Saved
from acdc_score.structs import replace
from acdc_score.summary.signature import signature_of
from acdc_score.version import SCORE


def prepare_gates(
    runs: Sequence[str], dataset: Dataset, metrics: Sequence[str], options: Options, kind: str = SCORE
) -> Saved | None:
    """Refuses, before any work, the options that name what will not be there. Returns the baseline."""
    gates, structures = options.gates, dataset.structures
    require_gated_metrics(metrics, gates)
    for flag, limits in gates.limits_by_flag.items():
        for quantity in (mean_behind(limit.quantity) for limit in limits):
            if isinstance(quantity, GeometricMean) and quantity.structure not in (ALL, *structures):
                raise unknown_name(flag, str(quantity), structures)
    volumes = list(map(volume_name, structures))
    for flag, name in _named_measures(options):
        if name not in (*dataset.measures, *MEASURES) and name not in volumes:
            raise unknown_name(flag, name, structures)
    require_rival(runs, options.statistics.against)
    if options.cases.splits:
        from acdc_score.formats.tables.splits import read_splits  # which a plain run does without

        read_splits(options.cases.splits)
    if gates.baseline is None:
        return None
    from acdc_score.store.opening import open_saved  # a plain run does without these
    from acdc_score.store.picking import picked_run

    pick = picked_run(gates.baseline)
    saved = pick.out_of(open_saved(pick.folder, kind, options.cases.view or "", with_details=False))
    _require_metrics(gates.margin, saved.runs[0].scores.metrics, "the baseline lacks")
    return saved


def _named_measures(options: Options) -> Iterator[tuple[str, str]]:
    """The measures that gates, thresholds and ranks name, each with its flag."""
    for flag, limits in options.gates.limits_by_flag.items():
        means = (mean_behind(limit.quantity) for limit in limits)
        yield from ((flag, mean.measure) for mean in means if isinstance(mean, ClinicalStatistic))
    yield from (("--threshold", name) for name, _ in options.metrics.threshold)
    yield from (("--metrics", name) for name in options.metrics.ranked_measures if name in MEASURES)


def require_gated_groups(dataset: Dataset, options: Options) -> None:
    """Raises `UsageError` if a gate or a threshold names a measure that --measures does not add."""
    for flag, name in _named_measures(options):
        if (measure := dataset.measures.get(name)) and measure.group not in ("", *options.metrics.measures):
            raise UsageError(
                f"{flag} needs {name}, which is not among the measures. Add --measures {measure.group}."
            )


def require_gated_metrics(metrics: Sequence[str], gates: GateOptions) -> None:
    """Raises `UsageError` if a gate names a metric that is not among these."""
    for limits in gates.limits_by_flag.values():
        _require_metrics(limits, metrics, "is not among the metrics")


def _require_metrics(limits: Sequence[Limit], metrics: Sequence[str], whose: str) -> None:
    for quantity in (mean_behind(limit.quantity) for limit in limits):
        if isinstance(quantity, GeometricMean) and quantity.metric not in metrics:
            raise UsageError(
                f"A gate needs {quantity.metric}, which {whose}. Score with --also {quantity.metric}."
            )


def baseline_of(run: ScoredRun, saved: Saved, reference: Reference, nsd_tolerance_mm: float) -> ScoredRun:
    """The saved run within the same view. Raises `ResultsError` if the two are not comparable."""
    (saved_run,) = saved.runs
    baseline = saved_run.only({scan for scan in saved_run.scans if run.key.view in ("", scan.view)})
    cases, old_cases = reference.cases_of(run), saved.reference.cases_of(baseline)
    if saved.nsd_tolerance_mm != nsd_tolerance_mm:
        difference = f"its NSD tolerance is {saved.nsd_tolerance_mm:g} mm, not {nsd_tolerance_mm:g}"
    elif bool(run.scores.cases) != bool(saved_run.scores.cases):
        difference = "only one of the two has label maps"
    elif unshared := set(cases) ^ set(old_cases):
        everyone = Patients(saved.reference.patients | reference.patients)
        difference = f"only one of the two has {first_few(everyone.case_names(sorted(unshared)))}"
    elif changed := [
        key for key in cases if reference.cases[key].digest != saved.reference.cases[key].digest
    ]:
        difference = f"its reference differs for {first_few(reference.patients.case_names(changed))}"
    else:
        scores = replace(baseline.scores.only(structures=run.counted.structures), people=run.scores.people)
        return replace(baseline, scores=scores)
    raise ResultsError(
        f"The baseline {saved.folder} is not comparable: {difference}. "
        f"Its signature is {signature_of(baseline, saved.reference, saved.nsd_tolerance_mm)}, "
        f"that of {run.key} {signature_of(run, reference, nsd_tolerance_mm)}."
    )
