"""How often the intervals of the limits of agreement hold the truth, and how often --accept is wrong."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import acdc_score
from acdc_score.core.measures import MEASURES
from acdc_score.options.quantities import ClinicalStatistic
from acdc_score.results.rows import ClinicalRow
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.summary.clinical import Measured, agreement_rows
from acdc_score.summary.gates.acceptance import MET, acceptance_row

_TRIALS, _ROOM_IN_STDS = 1000, 0.3
_MEASURES = ("lv_ef", "lv_edv", "rv_ef", "rv_edv", "myo_mass")


def _judged(errors: np.ndarray, bootstrap: Bootstrap) -> tuple[Measured, ClinicalRow]:
    people = np.arange(len(errors))
    measured = Measured(MEASURES["lv_ef"], list(map(str, people)), -errors, 0 * errors, people)
    (row,) = agreement_rows("", {"": measured}, bootstrap)
    return measured, row


def _shares_settled(populations: list[np.ndarray], n: int, statistic: str) -> Iterator[float]:
    """For a sample of each, how often `n_needed` patients like it meet the tolerance."""
    generator, bootstrap, quantity = (
        np.random.default_rng(n),
        Bootstrap(400, 0),
        ClinicalStatistic("", statistic),
    )
    for population in populations:
        measured, row = _judged(sample := generator.choice(population, n, replace=False), bootstrap)
        tolerance = abs(row.bias) + row.std * (_ROOM_IN_STDS + 1.96 * (statistic == "loa"))
        if n_needed := acceptance_row("", quantity, tolerance, row, measured).n_needed:
            alike = sample.mean() + (sample - sample.mean()) * row.std / sample.std()
            trials = (_judged(errors, bootstrap) for errors in generator.choice(alike, (200, n_needed)))
            yield np.mean(
                [acceptance_row("", quantity, tolerance, *each[::-1]).verdict == MET for each in trials]
            )


def _rates(population: np.ndarray, n: int, bootstrap: Bootstrap) -> list[float]:
    """Coverage of the worse-covered limit, the same by the usual formula, and `met` for a bias and for
    limits.
    """
    generator, hits = np.random.default_rng(n), []
    bias, limits = population.mean(), population.mean() + np.array([-1.96, 1.96]) * population.std()
    for errors in generator.choice(population, (_TRIALS, n)):
        measured, row = _judged(errors, bootstrap)
        usual = np.abs([row.loa_low, row.loa_high] - limits) <= 1.96 * row.std * (3 / n) ** 0.5
        verdicts = (
            acceptance_row("", ClinicalStatistic("", name), 0.999 * true, row, measured).verdict == MET
            for name, true in (("bias", abs(bias)), ("loa", np.abs(limits).max()))
        )
        lower = row.loa_low_ci_low <= limits[0] <= row.loa_low_ci_high
        hits.append([lower, row.loa_high_ci_low <= limits[1] <= row.loa_high_ci_high, *usual, *verdicts])
    rates = 100 * np.mean(hits, axis=0)
    return [rates[:2].min(), rates[2:4].min(), *rates[4:]]


def print_tolerances(data: Path) -> None:
    runs = [data / "runs" / name for name in ("unet-final", "unet-final-cleaned")]
    rows = acdc_score.score(runs, data / "acdc/testing").patients.query("measure in @_MEASURES")
    real = [(own.reference - own.value).to_numpy() for _, own in rows.groupby(["run", "measure"])]
    normal, bootstrap = [np.random.default_rng(0).normal(1, 2, 100_000)], Bootstrap(2000, 0)
    print("errors, patients: limits held %, by the usual formula, bias wrongly met, limits wrongly met")
    for name, populations in (("normal", normal), ("real", real)):
        for n in (20, 50, 100):
            rates = np.array([_rates(population, n, bootstrap) for population in populations])
            worst = [*rates[:, :2].min(axis=0), *rates[:, 2:].max(axis=0)]
            print(
                f"{name}, {n}: typical {np.median(rates, axis=0).round(1)}, at worst {np.round(worst, 1)}",
                flush=True,
            )
    for statistic in ("bias", "loa"):
        shares = [share for n in (12, 20, 50) for share in _shares_settled(real, n, statistic)]
        print(
            f"{statistic} met with n_needed, least, typical and most %:",
            100 * np.percentile(shares, (0, 50, 100)),
        )
