"""Where a prediction's voxels lie, when its file allows several readings."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

import numpy as np

from acdc_score.checks.records import LEAST_DICE, Check, Doubt, explains_alone, is_clear
from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.keys import Case
from acdc_score.loading.maps import fitted
from acdc_score.loading.orientation import UNTURNED, orders_keeping
from acdc_score.loading.studies import LoadedCase, reordered
from acdc_score.options.steps import Resampling

_CLEAR_GAIN = 0.05
_PLAUSIBLE_DICE = 0.8


def _transposition(loaded: LoadedCase, _other: LoadedCase | None) -> Problem | None:
    return loaded.reading.problems[0] if loaded.reading.is_transposed else None


def _transposed(evidence: Mapping[Case, Problem]) -> Iterator[Doubt]:
    for case, problem in evidence.items():
        yield Doubt(
            (case,), problem, {"drops_header": True}, "its axes transposed into the reference's order"
        )


class _Orders(NamedTuple):
    dice: float
    gains: dict[tuple[int, ...], float]  # by order of axes


def _other_orders(loaded: LoadedCase, _other: LoadedCase | None) -> _Orders | None:
    reading, truth = loaded.reading, loaded.truth
    if not (reading.order_is_open and reading.segmentation and truth.segmentation):
        return None
    orders = [(1, 0, 2)] if reading.resampling else orders_keeping(truth.segmentation.grid.shape)[1:]
    if not orders or not any(reading.segmentation.counts):
        return None
    dice = loaded.dice_of(reading.segmentation)
    return _Orders(dice, {axes: loaded.dice_of(reordered(reading, truth, axes)) - dice for axes in orders})


def _best_order(evidence: Mapping[Case, _Orders]) -> Iterator[Doubt]:
    gains: dict[tuple[int, ...], dict[Case, float]] = {}
    for case, orders in evidence.items():
        for axes, gain in orders.gains.items():
            gains.setdefault(axes, {})[case] = gain
    axes = max(gains, key=lambda axes: sum(gains[axes].values()))
    reached = fmean(evidence[case].dice + gain for case, gain in gains[axes].items())
    # Where it gains this much it is no chance, however poor the run.
    if is_clear(list(gains[axes].values()), _CLEAR_GAIN if reached >= LEAST_DICE else 2 * _CLEAR_GAIN):
        order = ", ".join("xyz"[axis] for axis in axes)
        change = (
            f"No header gives the order of the axes, so they were taken as {order}, which fits the reference"
        )
        yield from (Doubt((case,), None, {"axes": axes}, change) for case in gains[axes])


class _Readings(NamedTuple):
    """Mean Dice, or None without the reference's labels."""

    by_index: float | None
    by_position: float | None


def _two_readings(loaded: LoadedCase, _other: LoadedCase | None) -> _Readings | None:
    reading, truth = loaded.reading, loaded.truth
    saved, by_index = reading.as_saved, reading.segmentation
    if not (saved and by_index and truth.header) or reading.resampling:
        return None
    by_position = fitted(saved, truth, Resampling.WORLD)
    first, second = by_index.labels, by_position.labels
    if first.corner == second.corner and np.array_equal(first.codes, second.codes):
        return None
    if truth.segmentation:
        return _Readings(loaded.dice_of(by_index), loaded.dice_of(by_position))
    has_lost_origin = truth.header.grid.origin_mm.any() and not saved.grid.origin_mm.any()
    return None if has_lost_origin else _Readings(None, None)


def _better_reading(evidence: Mapping[Case, _Readings]) -> Iterator[Doubt]:
    seen = "Its header puts its voxels elsewhere than their indices do"
    known = {
        case: (one, other) for case, (one, other) in evidence.items() if one is not None and other is not None
    }
    if not known:
        problem = Problem("unclear-position", f"{seen}, and without labels nothing tells which is right")
        yield from (Doubt((case,), problem) for case in evidence)
        return
    gains = [by_position - by_index for by_index, by_position in known.values()]
    sign = next((sign for sign in (1, -1) if is_clear([sign * gain for gain in gains], _CLEAR_GAIN)), 0)
    taken = "placed by their position" if sign > 0 else "compared by index"
    change = (
        f"Its headers give another grid than the reference's. Voxels were {taken}, which fits clearly better"
    )
    for (case, readings), gain in zip(known.items(), gains, strict=True):
        if sign and not explains_alone(readings[sign > 0], -sign * gain):
            yield Doubt((case,), None, {"by_position": sign > 0}, change)
        else:
            why = (
                "the run's other files fit the other way" if sign else "neither is clearly better for the run"
            )
            figures = f"Mean Dice is {readings[0]:.2f} by index and {readings[1]:.2f} by position"
            yield Doubt((case,), Problem("unclear-position", f"{seen}, and {why}. {figures}"))


class _Modes(NamedTuple):
    used: Resampling
    dice: float
    gains: dict[Resampling, float]


def _other_modes(loaded: LoadedCase, _other: LoadedCase | None) -> _Modes | None:
    saved, used, truth = loaded.reading.as_saved, loaded.reading.resampling, loaded.truth
    # Between equal shapes, --resample is the user's answer to this very doubt.
    if (
        not (saved and used and loaded.prediction and truth.segmentation)
        or saved.grid.shape == truth.segmentation.grid.shape
    ):
        return None
    gains = {}
    if loaded.dice < _PLAUSIBLE_DICE and loaded.handling.axes == UNTURNED.axes:
        for mode in (mode for mode in Resampling if mode != used):
            with suppress(Refusal):
                gains[mode] = loaded.dice_of(fitted(saved, truth, mode)) - loaded.dice
    return _Modes(used, loaded.dice, gains)


def _better_mode(evidence: Mapping[Case, _Modes]) -> Iterator[Doubt]:
    gains = {mode: [modes.gains.get(mode, 0) for modes in evidence.values()] for mode in Resampling}
    usual = max(gains, key=lambda mode: sum(gains[mode]))
    helps_run = is_clear(gains[usual], 0.2)
    for case, (used, dice, own) in evidence.items():
        best = usual if helps_run and usual in own else max(own, key=own.__getitem__, default=used)
        gain = own.get(best, 0)
        if explains_alone(dice, gain) or (helps_run and best == usual and gain > 0):
            seen = (
                f"Resampled by {used}, its mean Dice is {dice:.2f}, but it would be "
                f"{dice + gain:.2f} by {best}"
            )
            advice = f"If that is how it was cut, pass --resample {best}." if helps_run else ""
            yield Doubt((case,), Problem("unclear-resampling", seen, advice))


TRANSPOSITION = Check("transposition", _transposition, _transposed)
AXIS_ORDER = Check("axis order", _other_orders, _best_order)
POSITION = Check("position", _two_readings, _better_reading)
RESAMPLING = Check("resampling", _other_modes, _better_mode)
