"""How often the intervals of the limits of agreement hold the truth, and how often --accept is wrong."""

from pathlib import Path

import numpy as np

import acdc_score
from acdc_score.core.measures import MEASURES
from acdc_score.options.quantities import ClinicalStatistic
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.summary.clinical import Measured, agreement_rows
from acdc_score.summary.gates.acceptance import MET, acceptance_row

_TRIALS = 1000
_MEASURES = ("lv_ef", "lv_edv", "rv_ef", "rv_edv", "myo_mass")


def _rates(population: np.ndarray, n: int, bootstrap: Bootstrap) -> list[float]:
    """Coverage of the worse-covered limit, the same by the usual formula, and `met` for a bias and for
    limits.
    """
    generator, hits = np.random.default_rng(n), []
    bias, limits = population.mean(), population.mean() + np.array([-1.96, 1.96]) * population.std()
    for errors in generator.choice(population, (_TRIALS, n)):
        none = np.zeros(n, bool)
        measured = Measured(
            MEASURES["lv_ef"], list(map(str, range(n))), -errors, 0 * errors, none, ~none, np.arange(n)
        )
        (row,) = agreement_rows("", {"": measured}, bootstrap)
        usual = np.abs([row.loa_low, row.loa_high] - limits) <= 1.96 * row.std * (3 / n) ** 0.5
        verdicts = (
            acceptance_row("", ClinicalStatistic("", name), 0.999 * true, row, n).verdict == MET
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
