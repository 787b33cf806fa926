"""--baseline: one saved run that no new run may fall behind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from acdc_score.errors import ResultsError, UsageError
from acdc_score.model.cases import ALL
from acdc_score.model.dataset import Dataset
from acdc_score.model.findings import Finding
from acdc_score.model.measures import MEASURES, volume_name
from acdc_score.model.metrics import GeometricMean
from acdc_score.model.outcome import ReferenceFacts, ScoredRun
from acdc_score.model.scores import Scores
from acdc_score.model.text import first_few
from acdc_score.options.limits import ClinicalStatistic, Limit, unknown_name
from acdc_score.options.parsing import Options
from acdc_score.options.steps import GateOptions
from acdc_score.pairing.arguments import require_rival
from acdc_score.store.saved import Saved, open_saved
from acdc_score.summary.gates import regressions
from acdc_score.summary.signature import cases_of, signature_of
from acdc_score.summary.summary import Summary, by_view


def prepare_gates(
    runs: Sequence[str], dataset: Dataset, metrics: Sequence[str], options: Options
) -> Saved | None:
    """Refuses, before any work, the options that name what will not be there. Returns the baseline."""
    gates, structures = options.gates, dataset.structures
    require_gated_metrics(metrics, gates)
    for flag, limits in gates.limits_by_flag.items():
        for quantity, _ in limits:
            if isinstance(quantity, GeometricMean) and quantity.structure not in (ALL, *structures):
                raise unknown_name(flag, str(quantity), structures)
    volumes = list(map(volume_name, structures))
    for flag, name in _named_measures(options):
        if name not in (*dataset.measures, *MEASURES) and name not in volumes:
            raise unknown_name(flag, name, structures)
    require_rival(runs, options.statistics.against)
    if gates.baseline is None:
        return None
    saved = open_saved(gates.baseline, with_analysis=False)
    if len(saved.runs) != 1:
        names = first_few(run.name for run in saved.runs)
        raise UsageError(
            f"A baseline is one saved run, but {saved.folder} holds {names}. Score one of them alone."
        )
    _require_metrics(gates.margin, saved.runs[0].scores.metrics, "the baseline lacks")
    return saved


def _named_measures(options: Options) -> Iterator[tuple[str, str]]:
    """Each with its flag."""
    for flag, limits in options.gates.limits_by_flag.items():
        yield from ((flag, of.measure) for of, _ in limits if isinstance(of, ClinicalStatistic))
    yield from (("--threshold", name) for name, _ in options.metrics.threshold)


def require_gated_groups(dataset: Dataset, options: Options) -> None:
    for flag, name in _named_measures(options):
        if (measure := dataset.measures.get(name)) and measure.group not in ("", *options.metrics.measures):
            raise UsageError(
                f"{flag} needs {name}, which is not among the measures. Add --measures {measure.group}."
            )


def require_gated_metrics(metrics: Sequence[str], gates: GateOptions) -> None:
    for limits in gates.limits_by_flag.values():
        _require_metrics(limits, metrics, "is not among the metrics")


def _require_metrics(limits: Sequence[Limit], metrics: Sequence[str], whose: str) -> None:
    for quantity, _ in limits:
        if isinstance(quantity, GeometricMean) and quantity.metric not in metrics:
            raise UsageError(
                f"A gate needs {quantity.metric}, which {whose}. Score with --also {quantity.metric}."
            )


def regressions_from(saved: Saved, summary: Summary) -> Iterator[Finding]:
    reference, tolerance_mm = summary.reference, summary.options.metrics.nsd_tolerance
    (whole,) = saved.runs
    parts = {part.view: part for part in by_view(saved.runs, saved.reference)}
    for run in (run for run in summary.runs if run.scores.patients):
        baseline = parts.get(run.view, whole).scores
        if difference := _difference(saved, baseline, run, reference, tolerance_mm):
            raise ResultsError(
                f"The baseline {saved.folder} is not comparable: {difference}. "
                f"Its signature is {signature_of(baseline, saved.reference, saved.nsd_tolerance_mm)}, "
                f"that of {run.name} {signature_of(run.scores, reference, tolerance_mm)}."
            )
        before = baseline.of_cases(
            set(cases_of(run.scores, reference)), run.counted.structures, baseline.metrics
        )
        margins = [
            limit
            for limit in summary.options.gates.margin
            if any(run is each for each in summary.judged_by(limit.quantity))
        ]
        yield from regressions(
            run, replace(before, people=run.scores.people), reference, margins, summary.bootstrap
        )


def _difference(
    saved: Saved, before: Scores, run: ScoredRun, reference: ReferenceFacts, nsd_tolerance_mm: float
) -> str | None:
    if saved.nsd_tolerance_mm != nsd_tolerance_mm:
        return f"its NSD tolerance is {saved.nsd_tolerance_mm:g} mm, not {nsd_tolerance_mm:g}"
    cases = cases_of(run.scores, reference)
    if bool(run.scores.cases) != bool(before.cases):
        return "only one of the two has label maps"
    if unshared := set(cases) ^ set(cases_of(before, saved.reference)):
        return f"only one of the two has {first_few(sorted(unshared))}"
    changed = [case for case in cases if reference.cases[case].digest != saved.reference.cases[case].digest]
    return f"its reference differs for {first_few(changed)}" if changed else None
