"""Flipped axes and swapped labels: what would make a low score a good one."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.checks.enclosure import Enclosure, enclosed_codes, enclosure_in_words, is_as_named, relabelled
from acdc_score.checks.records import LEAST_DICE, Check, Doubt, explains_alone, is_clear
from acdc_score.core.comparison import Comparison, mean_dice
from acdc_score.core.findings import Note, Problem
from acdc_score.core.keys import HEART, Key
from acdc_score.core.labels import Labels
from acdc_score.core.segmentation import Segmentation
from acdc_score.geometry.grids import LabelMap
from acdc_score.geometry.overlap import code_counts, pair_counts
from acdc_score.loading.orientation import UNTURNED, AxisTransform, orders_keeping
from acdc_score.loading.study import Case, Correction

# A case that scores this mean Dice is not looked into, so a good run pays nothing.
_PLAUSIBLE_DICE = 0.8
_MOST_PERMUTED = 5  # label values, whose every order is tried
_LEAST_GAIN, _SLACK, _MOST_CHANCE = 0.005, 0.05, 0.35
_LEAST_OF_ONE_SLICE = 0.75  # of what its Dice lacks
_MEND_THIS_ONE = "Other files are not affected, so save this one with {labels}, or pass --repair."


class Fit(NamedTuple):
    dice: float
    gains: dict[Correction, float] | None  # those that gain, the simplest first. None if not looked into
    labels: Labels | None
    centred_dice: float = 0.0  # once it is shifted onto the reference
    chance: float = 0.0  # by how much the best of many corrections may beat LEAST_DICE with no cause
    is_one_slice: bool = False


def _fit(case: Case) -> Fit | None:
    if not (case.prediction and case.reference):
        return None
    pair, labels = case.pair, case.run_map.labels
    if not (any(pair.prediction.counts) and any(pair.reference.counts)):
        return None
    if case.dice >= _PLAUSIBLE_DICE and not case.run_map.handling.is_suspect:
        return Fit(case.dice, None, labels)
    # Beside an unusual heart, such as a single ventricle, other labels may fit better and still be wrong.
    true_labels = case.reference_map.labels
    is_usual = not true_labels or is_as_named(enclosed_codes(case.reference) or ())
    transforms, orders = _transforms(pair.reference.grid.shape), _orders(pair, bool(labels) and is_usual)
    dice = _dice_of_each(case.prediction, pair.reference, transforms, orders)
    gains = {}
    for turned, ordered in np.argwhere(dice > case.dice + _LEAST_GAIN).tolist():
        correction = Correction(transforms[turned], orders[ordered] if ordered else ())
        gains[correction] = float(dice[turned, ordered]) - case.dice
    if not gains:
        return Fit(case.dice, gains, labels)
    chance = min(2 * float(dice.mean()), _MOST_CHANCE)
    return Fit(case.dice, gains, labels, _dice_if_centred(pair), chance, bool(pair.reference.grid.flat_axes))


def _dice_if_centred(pair: Comparison) -> float:
    """A flip moves a shape too. It explains nothing if a mere shift would do better."""
    drawn, true = pair.prediction.labels, pair.reference.labels
    corner = np.add(true.corner, np.rint(_middle_of(true) - _middle_of(drawn)).astype(np.intp))
    centred = pair.prediction.with_labels(LabelMap(drawn.grid, tuple(corner.tolist()), drawn.codes))
    return mean_dice(Comparison(centred, pair.reference).overlaps)


def _middle_of(label_map: LabelMap) -> Floats:
    """The mean place of its labelled voxels, within its box."""
    filled = label_map.codes != 0
    per_plane = (filled.sum(axis=tuple({0, 1, 2} - {axis})) for axis in range(3))
    return np.array([np.average(np.arange(counts.size), weights=counts) for counts in per_plane])


@lru_cache(maxsize=32)
def _transforms(shape: tuple[int, ...]) -> list[AxisTransform]:
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    flips = [axes for count in range(4) for axes in itertools.combinations(long_axes, count)]
    return list(itertools.starmap(AxisTransform, itertools.product(orders_keeping(shape), flips)))


def _orders(pair: Comparison, may_relabel: bool) -> list[tuple[int, ...]]:
    """Of the prediction's codes, their own first."""
    as_saved = tuple(range(1, 1 + max(map(max, pair.prediction.codes))))
    is_open = (
        may_relabel and pair.prediction.codes == pair.reference.codes and len(as_saved) <= _MOST_PERMUTED
    )
    return list(itertools.permutations(as_saved)) if is_open else [as_saved]


def _dice_of_each(
    prediction: Segmentation,
    reference: Segmentation,
    transforms: Sequence[AxisTransform],
    orders: Sequence[tuple[int, ...]],
) -> Floats:
    """[transform, order]: the mean Dice, from one table of shared voxels per transform."""
    drawn, true = _members(prediction), _members(reference)
    n_drawn, n_true = drawn.shape[1], true.shape[1]
    # [order, structure, the file's code]
    members = drawn[:, np.argsort([(0, *order) for order in orders], axis=1)].transpose(1, 0, 2)
    counts = code_counts(prediction.as_judged_by(reference).labels.codes, n_drawn - 1)
    sizes = members @ [0, *counts] + reference.counts
    tables = [
        pair_counts(reference.labels, turn.moved(prediction.labels), (n_true, n_drawn)) for turn in transforms
    ]
    shared = np.einsum("osd,tsd->tos", members, true @ np.array(tables))
    return np.asarray((2 * shared / np.maximum(sizes, 1))[..., np.array(reference.counts) > 0].mean(axis=-1))


def _members(segmentation: Segmentation) -> Floats:
    """[structure, code]: 1 where the code is part of the structure."""
    members = np.zeros((len(segmentation.codes), 1 + max(map(max, segmentation.codes))))
    for at, codes in enumerate(segmentation.codes):
        members[at, list(codes)] = 1
    return members


def _of_whole_run(fits: Mapping[Key, Fit]) -> Correction | None:
    """The correction that most of the run gains from."""
    totals: dict[Correction, float] = {}
    for fit in fits.values():
        for correction, gain in (fit.gains or {}).items():
            totals[correction] = totals.get(correction, 0) + gain
    if not totals:
        return None
    best = max(totals, key=lambda correction: round(totals[correction], 9))
    gains = [(fit.gains or {}).get(best, 0) for fit in fits.values()]
    reached = np.mean([fit.dice + gain for fit, gain in zip(fits.values(), gains, strict=True)])
    least_gain = max(0.1, 0.2 / math.sqrt(len(fits)))
    least_dice = LEAST_DICE + np.mean([fit.chance for fit in fits.values()]) / math.sqrt(len(fits))
    beats_a_shift = reached >= np.mean([fit.centred_dice for fit in fits.values()]) - _SLACK
    return best if reached >= least_dice and beats_a_shift and is_clear(gains, least_gain) else None


def _moves_the_heart(correction: Correction, labels: Labels | None) -> bool:
    """A model may honestly take one lesion for another in a case. It does not do that to a ventricle."""
    if not (labels and correction.codes):
        return True
    before, after = labels.by_structure, relabelled(labels, correction.codes).by_structure
    return any(before.get(name) != after.get(name) for name in HEART)


def _misfits(fits: Mapping[Key, Fit]) -> Iterator[Doubt]:
    usual = _of_whole_run(fits)
    for key, (dice, gains, labels, centred_dice, chance, is_one_slice) in fits.items():
        if not gains:
            continue
        best = max(gains, key=lambda correction: round(gains[correction], 9))
        stands_alone = explains_alone(dice, gains[best]) and _moves_the_heart(best, labels)
        stands_alone &= dice + gains[best] >= max(centred_dice - _SLACK, LEAST_DICE + chance)
        # A slice through a round heart often fits better turned, by chance.
        stands_alone &= not is_one_slice or gains[best] >= _LEAST_OF_ONE_SLICE * (1 - dice)
        if usual and usual in gains and not (stands_alone and gains[best] > gains[usual] + _SLACK):
            best = usual
        elif not stands_alone:
            continue
        seen = "Mean Dice is {dice:.2f}, but would be {corrected_dice:.2f} with {change}"
        yield _doubt(key, best, labels, best == usual, seen, dice=dice, corrected_dice=dice + gains[best])


def _doubt(
    key: Key, correction: Correction, labels: Labels | None, is_of_run: bool, seen: str, **facts: Any
) -> Doubt:
    """That a case needs this correction, with the advice on how to make it."""
    (axes, flips), changes, array = correction.transform, [], "labels"
    if axes != UNTURNED.axes:
        changes.append("x and y transposed" if axes == (1, 0, 2) else "its axes transposed")
        array += f".transpose{axes}"
    if flips:
        changes.append(" and ".join("xyz"[axis] for axis in flips) + " flipped")
        array = f"np.flip({array}, axis={flips if len(flips) > 1 else flips[0]})"
    code = "looks-flipped" if changes else "labels-look-swapped"
    advice = "Pass --repair, or save {array}, counting axes as nibabel does."
    facts |= {"array": array, "turn": ", then ".join(changes)}
    if labels and correction.codes:
        facts |= {"labels": str(labels), "true_labels": str(relabelled(labels, correction.codes))}
        if changes:
            advice += " Give it the values {labels}."
        else:
            advice = "Pass --repair, or --submission-labels {true_labels}." if is_of_run else _MEND_THIS_ONE
        changes.append("its labels read as {true_labels}")
    change = Note(", then ".join(changes), true_labels=facts.get("true_labels"))
    return Doubt(
        (key,), Problem(code, seen, advice, change=change, **facts), {"correction": correction}, change
    )


def _suspects(fits: Mapping[Key, Fit]) -> Iterator[Doubt]:
    """A heart can be so round that a flip costs little. So one misfit makes the whole run suspect."""
    looked_into = {key: fit for key, fit in fits.items() if fit.gains is not None}
    if any(_misfits(looked_into)):
        yield from (Doubt((key,), None, {"is_suspect": True}) for key in fits if key not in looked_into)


def _enclosure(case: Case) -> Enclosure | None:
    labels = case.run_map.labels
    if case.reference or not (case.prediction and labels):
        return None
    return Enclosure(enclosed_codes(case.prediction) or (), labels)


def _wrongly_enclosed(evidence: Mapping[Key, Enclosure]) -> Iterator[Doubt]:
    votes = Counter(enclosure.codes for enclosure in evidence.values())
    ((usual, n_votes),) = votes.most_common(1)
    if 2 * n_votes <= len(evidence):
        usual = ()
    for key, (shown, labels, _) in evidence.items():
        # A poor model encloses this and that, so a lone file counts only among others that are plain.
        codes = usual if usual and not is_as_named(usual) and shown in ((), usual) else shown
        if not is_as_named(codes) and (votes[()] <= len(evidence) / 4 or codes == usual):
            seen = "In it, {enclosure}" if shown else "In most of the run, {enclosure}"
            enclosure = enclosure_in_words(labels, codes)
            yield _doubt(key, Correction(codes=codes), labels, codes == usual, seen, enclosure=enclosure)


SUSPICION = Check("fit", _fit, _suspects)
FIT = Check("fit", _fit, _misfits)
ENCLOSURE = Check("enclosure", _enclosure, _wrongly_enclosed)
