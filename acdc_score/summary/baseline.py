"""--baseline: one saved run that no new run may fall behind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from acdc_score.errors import ResultsError, UsageError
from acdc_score.model.cases import ALL
from acdc_score.model.findings import Finding
from acdc_score.model.metrics import GeometricMean
from acdc_score.model.outcome import ReferenceFacts, ScoredRun
from acdc_score.model.text import first_few
from acdc_score.options.limits import Limit, unknown_name
from acdc_score.options.parsing import Options
from acdc_score.options.steps import GateOptions
from acdc_score.pairing.arguments import require_rival
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.store.saved import Saved, open_saved
from acdc_score.summary.gates import regressions
from acdc_score.summary.signature import cases_of, signature_of


def prepare_gates(
    runs: Sequence[str], structures: Sequence[str], metrics: Sequence[str], options: Options
) -> Saved | None:
    """Refuses, before any work, the options that name what will not be there. Returns the baseline."""
    gates = options.gates
    require_gated_metrics(metrics, gates)
    for flag, limits in gates.limits_by_flag.items():
        for quantity, _ in limits:
            if isinstance(quantity, GeometricMean) and quantity.structure not in (ALL, *structures):
                raise unknown_name(flag, str(quantity), structures)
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


def require_gated_metrics(metrics: Sequence[str], gates: GateOptions) -> None:
    for limits in gates.limits_by_flag.values():
        _require_metrics(limits, metrics, "is not among the metrics")


def _require_metrics(limits: Sequence[Limit], metrics: Sequence[str], whose: str) -> None:
    for quantity, _ in limits:
        if isinstance(quantity, GeometricMean) and quantity.metric not in metrics:
            raise UsageError(
                f"A gate needs {quantity.metric}, which {whose}. Score with --also {quantity.metric}."
            )


def regressions_from(
    saved: Saved,
    runs: Sequence[ScoredRun],
    reference: ReferenceFacts,
    nsd_tolerance_mm: float,
    margins: Sequence[Limit],
    bootstrap: Bootstrap,
) -> Iterator[Finding]:
    (baseline,) = saved.runs
    for run in (run for run in runs if run.scores.patients):
        if difference := _difference(saved, run, reference, nsd_tolerance_mm):
            raise ResultsError(
                f"The baseline {saved.folder} is not comparable: {difference}. "
                f"Its signature is {signature_of(baseline.scores, saved.reference, saved.nsd_tolerance_mm)}, "
                f"that of {run.name} {signature_of(run.scores, reference, nsd_tolerance_mm)}."
            )
        before = baseline.scores.of_cases(
            set(cases_of(run.scores, reference)), run.counted.structures, baseline.scores.metrics
        )
        yield from regressions(run, replace(before, people=run.scores.people), reference, margins, bootstrap)


def _difference(
    saved: Saved, run: ScoredRun, reference: ReferenceFacts, nsd_tolerance_mm: float
) -> str | None:
    if saved.nsd_tolerance_mm != nsd_tolerance_mm:
        return f"its NSD tolerance is {saved.nsd_tolerance_mm:g} mm, not {nsd_tolerance_mm:g}"
    cases, before = cases_of(run.scores, reference), saved.runs[0].scores
    if bool(run.scores.cases) != bool(before.cases):
        return "only one of the two has label maps"
    if unshared := set(cases) ^ set(cases_of(before, saved.reference)):
        return f"only one of the two has {first_few(sorted(unshared))}"
    changed = [case for case in cases if reference.cases[case].digest != saved.reference.cases[case].digest]
    return f"its reference differs for {first_few(changed)}" if changed else None
