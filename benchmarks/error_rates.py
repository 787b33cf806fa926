"""How often intervals hold the truth, and how often tests reject a true null, by seeded simulation."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import acdc_score
from acdc_score.diagnosis.estimates import estimate
from acdc_score.diagnosis.model import UNIT, Answers, Contest, LabelLine
from acdc_score.diagnosis.pairs import pair_rows
from acdc_score.diagnosis.truth import levels_of
from acdc_score.stats.bootstrap import Bootstrap, percentile_interval
from acdc_score.stats.intervals import exact_interval
from acdc_score.stats.paired_tests import wilcoxon_p
from acdc_score.stats.seeds import between_methods

SIZES = (10, 20, 50)
N_TRIALS = 4000


def populations(data: Path) -> Iterator[NDArray[np.float64]]:
    """Ten sets of 50 real per-patient scores."""
    results = acdc_score.score(sorted(data.glob("runs/unet-*")), data / "acdc/testing", resamples=1)
    means = results.cases.groupby(["run", "patient"])[["dice", "hd_mm", "hd95_mm"]].mean()
    for run in ("unet-mid", "unet-final-cleaned"):
        yield from means.loc[run].to_numpy().T
    yield from (means.loc["unet-final-cleaned"] - means.loc["unet-mid"])[["dice", "hd_mm"]].to_numpy().T
    for measure in ("lv_ef", "rv_edv"):
        rows = results.patients.query(f"run == 'unet-final-cleaned' and measure == '{measure}'")
        yield (rows.reference - rows.value).to_numpy()


def print_coverage(data: Path) -> None:
    scores, random = list(populations(data)), np.random.default_rng(0)
    for size in SIZES:
        bootstrap, studentised, percentile = Bootstrap(2000, 0), [], []
        for population in scores:
            samples, truth = random.choice(population, (size, N_TRIALS)), population.mean()
            for rates, (low, high) in (
                (studentised, bootstrap.mean_interval(samples)),
                (percentile, percentile_interval(bootstrap.totals(samples) / size)),
            ):
                rates.append(((low <= truth) & (truth <= high)).mean())
        print(
            f"{size} patients: a mean's interval holds it {np.median(studentised):.1%} of the time, at worst "
            f"{min(studentised):.1%} (percentile: {min(percentile):.1%}); an accuracy's at worst "
            f"{_least_exact_coverage(size):.1%}"
        )


def _least_exact_coverage(size: int) -> float:
    from scipy.stats import binom

    low, high = np.array([exact_interval(hits, size) for hits in range(size + 1)]).T
    shares = np.linspace(0.5, 0.999, 500)[:, None]
    return float(
        (binom.pmf(range(size + 1), size, shares) * ((low <= shares) & (shares <= high))).sum(1).min()
    )


def print_rejections_of_units() -> None:
    """Two runs of equal skill, whose errors are alike within a patient."""
    random = np.random.default_rng(0)
    for size, n_units in ((10, 2), (10, 10), (20, 10), (50, 2)):
        bootstrap, p_values = Bootstrap(500, 0), []
        for _ in range(N_TRIALS // 2):
            labels = random.integers(0, 2, size * n_units)
            lines = [
                LabelLine(f"p{at // n_units}", str(at), str(label), "") for at, label in enumerate(labels)
            ]
            levels, answers = levels_of(lines, "01"), {}
            for run in "ab":
                skill = np.repeat(random.normal(1, 1, size), n_units)
                positive = 1 / (1 + np.exp(-random.normal(skill * (labels - 0.5))))
                answers[run, UNIT] = Answers((positive > 0.5).astype(int), np.c_[1 - positive, positive])
                answers[run, levels[1].name] = Answers(levels[1].labels, None)
            contest = Contest("01", levels, answers, [])
            p_values.append([row.p for row in pair_rows(contest, estimate(contest, bootstrap), None)][:2])
        accuracy, auc = (np.array(p_values) < 0.05).mean(axis=0)
        print(f"{size} patients of {n_units} units: p < 0.05 for {accuracy:.1%} (accuracy), {auc:.1%} (AUC)")


def print_rejections_of_methods(data: Path) -> None:
    """Two methods of equal skill. Each seed shifts all of its scores, and each score has noise of its own."""
    dice, _, _, _, _, _, real_differences, *_ = populations(data)
    noise, random = (real_differences - real_differences.mean()) / np.sqrt(2), np.random.default_rng(0)
    for size, n_seeds in ((20, 3), (50, 3), (50, 5)):
        rates = []
        for seed_std in (0, 0.002, 0.01):
            n_rejected = np.zeros(2)
            for _ in range(N_TRIALS):
                patients = random.choice(dice, size)
                first, second = (
                    patients
                    + random.choice(noise, size)
                    + random.choice(noise, (n_seeds, size)) / 2
                    + random.normal(0, seed_std, (n_seeds, 1))
                    for _ in range(2)
                )
                p_values = between_methods(first, second).p, wilcoxon_p(first.mean(0) - second.mean(0))
                n_rejected += np.array(p_values) < 0.05
            rates.append(n_rejected / N_TRIALS)
        ours, wilcoxon = np.max(rates, axis=0)
        print(
            f"{size} patients, {n_seeds} seeds: p < 0.05 at worst for {ours:.1%} "
            f"(Wilcoxon on the seeds' means: {wilcoxon:.1%})"
        )
