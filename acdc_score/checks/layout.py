"""Where a prediction's voxels lie, when its file allows several readings."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from acdc_score.checks.records import LEAST_DICE, Check, Doubt, explains_alone, is_clear
from acdc_score.core.findings import Note, Problem, Refusal
from acdc_score.core.keys import Key
from acdc_score.loading.maps import fitted, reordered
from acdc_score.loading.orientation import UNTURNED, orders_keeping
from acdc_score.loading.study import Case
from acdc_score.options.steps import Resampling

_CLEAR_GAIN = 0.05
_PLAUSIBLE_DICE = 0.8


def _transposition(case: Case) -> Problem | None:
    return case.run_map.problems[0] if case.run_map.is_transposed else None


def _transposed(evidence: Mapping[Key, Problem]) -> Iterator[Doubt]:
    change = Note("its axes transposed into the reference's order")
    return (Doubt((key,), problem, {"drops_header": True}, change) for key, problem in evidence.items())


class _Orders(NamedTuple):
    dice: float
    gains: dict[tuple[int, ...], float]  # by order of axes


def _other_orders(case: Case) -> _Orders | None:
    loaded = case.run_map
    if not (loaded.order_is_open and loaded.as_read and case.reference):
        return None
    orders = [(1, 0, 2)] if loaded.resampling else orders_keeping(case.reference.grid.shape)[1:]
    if not orders or not any(loaded.as_read.counts):
        return None
    dice = case.dice_of(loaded.as_read)
    return _Orders(
        dice, {axes: case.dice_of(reordered(loaded, case.reference_map, axes)) - dice for axes in orders}
    )


def _best_order(evidence: Mapping[Key, _Orders]) -> Iterator[Doubt]:
    gains: dict[tuple[int, ...], dict[Key, float]] = {}
    for key, orders in evidence.items():
        for axes, gain in orders.gains.items():
            gains.setdefault(axes, {})[key] = gain
    axes = max(gains, key=lambda axes: sum(gains[axes].values()))
    reached = sum(evidence[key].dice + gain for key, gain in gains[axes].items()) / len(gains[axes])
    # Where it gains this much it is no chance, however poor the run.
    if is_clear(list(gains[axes].values()), _CLEAR_GAIN if reached >= LEAST_DICE else 2 * _CLEAR_GAIN):
        template = (
            "No header gives the order of the axes, so they were taken as {order:few}, "
            "which fits the reference"
        )
        change = Note(template, order=["xyz"[axis] for axis in axes])
        yield from (Doubt((key,), None, {"axes": axes}, change) for key in gains[axes])


class _Readings(NamedTuple):
    """Mean Dice, which is undefined without the reference's labels."""

    by_index: float
    by_position: float


def _two_readings(case: Case) -> _Readings | None:
    saved, by_index, expected = case.run_map.as_saved, case.run_map.as_read, case.reference_map.grid
    if not (saved and by_index and expected) or case.run_map.resampling:
        return None
    by_position = fitted(saved, case.reference_map, Resampling.WORLD)
    first, second = by_index.labels, by_position.labels
    if first.corner == second.corner and np.array_equal(first.codes, second.codes):
        return None
    if case.reference:
        return _Readings(case.dice_of(by_index), case.dice_of(by_position))
    has_lost_origin = expected.origin_mm.any() and not saved.grid.origin_mm.any()
    return None if has_lost_origin else _Readings(math.nan, math.nan)


def _better_reading(evidence: Mapping[Key, _Readings]) -> Iterator[Doubt]:
    seen = "Its header puts its voxels elsewhere than their indices do, and "
    gains = [by_position - by_index for by_index, by_position in evidence.values()]
    if math.isnan(gains[0]):
        problem = Problem("unclear-position", seen + "without labels nothing tells which is right")
        yield from (Doubt((key,), problem) for key in evidence)
        return
    sign = next((sign for sign in (1, -1) if is_clear([sign * gain for gain in gains], _CLEAR_GAIN)), 0)
    template = (
        "Its headers give another grid than the reference's. Voxels were {taken}, which fits clearly better"
    )
    change = Note(template, taken="placed by their position" if sign > 0 else "compared by index")
    seen += "the run's other files fit the other way" if sign else "neither is clearly better for the run"
    seen += ". Mean Dice is {by_index:.2f} by index and {by_position:.2f} by position"
    for (key, readings), gain in zip(evidence.items(), gains, strict=True):
        if sign and not explains_alone(readings[sign > 0], -sign * gain):
            yield Doubt((key,), None, {"by_position": sign > 0}, change)
        else:
            yield Doubt((key,), Problem("unclear-position", seen, **readings._asdict()))


class _Modes(NamedTuple):
    used: Resampling
    dice: float
    gains: dict[Resampling, float]


def _other_modes(case: Case) -> _Modes | None:
    saved, used = case.run_map.as_saved, case.run_map.resampling
    # Between equal shapes, --resample is the user's answer to this very doubt.
    if (
        not (saved and used and case.prediction and case.reference)
        or saved.grid.shape == case.reference.grid.shape
    ):
        return None
    gains = {}
    if case.dice < _PLAUSIBLE_DICE and case.run_map.handling.axes == UNTURNED.axes:
        for mode in (mode for mode in Resampling if mode != used):
            with suppress(Refusal):
                gains[mode] = case.dice_of(fitted(saved, case.reference_map, mode)) - case.dice
    return _Modes(used, case.dice, gains)


def _better_mode(evidence: Mapping[Key, _Modes]) -> Iterator[Doubt]:
    gains_by_mode = {mode: [modes.gains.get(mode, 0) for modes in evidence.values()] for mode in Resampling}
    usual = max(gains_by_mode, key=lambda mode: sum(gains_by_mode[mode]))
    helps_run = is_clear(gains_by_mode[usual], 0.2)
    seen = "Resampled by {used}, its mean Dice is {dice:.2f}, but it would be {better_dice:.2f} by {best}"
    advice = "If that is how it was cut, pass --resample {best}." if helps_run else ""
    for key, (used, dice, gains) in evidence.items():
        best = usual if helps_run and usual in gains else max(gains, key=gains.__getitem__, default=used)
        gain = gains.get(best, 0)
        if explains_alone(dice, gain) or (helps_run and best == usual and gain > 0):
            facts = {"used": str(used), "dice": dice, "best": str(best), "better_dice": dice + gain}
            yield Doubt((key,), Problem("unclear-resampling", seen, advice, **facts))


TRANSPOSITION = Check("transposition", _transposition, _transposed)
AXIS_ORDER = Check("axis order", _other_orders, _best_order)
POSITION = Check("position", _two_readings, _better_reading)
RESAMPLING = Check("resampling", _other_modes, _better_mode)
