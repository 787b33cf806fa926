"""Which patients a person should look at first, and why. It uses no reference."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from statistics import fmean, median
from typing import NamedTuple

from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ED, ES, HEART, LV, MYO, RV, Key, Scan
from acdc_score.core.measures import MYOCARDIUM_G_PER_ML, MeasureTable, MeasureValue, ejection_fraction
from acdc_score.measures.signs import spoken
from acdc_score.results import review
from acdc_score.results.review import CaseSigns, Review, Sign

_LEAST_TO_TELL, _MOST_REASONS = 0.02, 3
_LEAST_COHORT = 10  # whose median says what is usual for the run
_RISK_OF_THE_IMPOSSIBLE = 0.15
_WEIGHT_OF_BASAL_POINT = 0.03  # chosen by benchmarks/basal_slice.py
# In ACDC's training labels, nine hearts in ten stay under the first, and all under the second.
_USUAL_BASAL_POINTS, _MOST_BASAL_POINTS = 4.5, 7
_MOST_FURTHER = 1.5  # than its closest rival, for another run to count as a witness


class _Law(NamedTuple):
    """A ratio that changes little from heart to heart.

    The figures are of the experts' labels of ACDC's training set.
    """

    usual: float
    slack: float
    weight: float


_LAWS = {review.CONSERVATION: _Law(0.12, 0.12, 0.8), review.STROKE: _Law(0, 0.15, 0.5)}


Sizes = dict[tuple[str, str], float]  # of a patient, by structure and phase, in any one unit


def review_of_maps(
    cases: Mapping[Key, CaseSigns | None],
    structures: Sequence[str],
    dice: Mapping[Key, Mapping[str, float]],
    of_cines: Mapping[Scan, Sequence[Sign]],
) -> dict[Scan, Review]:
    """Each patient's review. An unread case is None, and `dice` has each case's Dice with other runs."""
    signs: dict[Scan, list[Sign]] = {}
    for keys in group_by(cases, attrgetter("view")).values():
        signs |= _of_one_view({key: cases[key] for key in keys}, structures, dice)
    return {key.scan: _review([*signs[key.scan], *of_cines.get(key.scan, ())]) for key in cases}


def _of_one_view(
    cases: Mapping[Key, CaseSigns | None], structures: Sequence[str], dice: Mapping[Key, Mapping[str, float]]
) -> dict[Scan, list[Sign]]:
    read = {key: case for key, case in cases.items() if case}
    # What a whole run lacks, it does not label.
    drawn = {at for case in read.values() for at, count in enumerate(case.counts) if count}
    expected = [at for at, name in enumerate(structures) if name in HEART and at in drawn]
    n_phases = len({key.frame for key in cases})
    signs: dict[Scan, list[Sign]] = {key.scan: [] for key in cases}
    sizes: dict[Scan, Sizes] = {}
    for key, case in cases.items():
        of_scan = signs[key.scan]
        if case is None:
            of_scan.append(Sign(review.NO_MAP, 1, "no label map that can be used", phase=key.phase))
            continue
        if lacking := [spoken(structures[at]) for at in expected if not case.counts[at]]:
            words = f"no {' and no '.join(lacking)}"
            of_scan.append(Sign(review.NO_STRUCTURE, len(lacking) / len(expected), words, phase=key.phase))
        for sign in case.signs:
            number = sign.slice if case.is_stack else None
            of_scan.append(sign._replace(risk=sign.risk / n_phases, phase=key.phase, slice=number))
        if case.is_stack:
            counts = zip(structures, case.counts, strict=True)
            sizes.setdefault(key.scan, {}).update({(name, key.phase): count for name, count in counts})
        if key.frame == ES and (ed := read.get(key.other_phase)) and 0 < ed.n_slices < case.n_slices:
            words = "the LV is in fewer slices at ED than at ES"
            of_scan.append(Sign(review.STROKE, _RISK_OF_THE_IMPOSSIBLE / 2, words))
        if key.frame == ES and (ed := read.get(key.other_phase)) and LV in structures:
            of_scan += _on_basal_slice(ed, case, structures.index(LV))
    dice_in_view = {key: dice.get(key, {}) for key in cases}
    for scan, sign in (*_against_laws(sizes), *_against_rivals(dice_in_view, n_phases)):
        signs[scan].append(sign)
    return signs


def _on_basal_slice(ed: CaseSigns, es: CaseSigns, lv: int) -> Iterator[Sign]:
    """By how much the EF would differ without each phase's last slice at the base."""
    if ed.basal_lv and es.basal_lv:
        edv, esv = ed.counts[lv], es.counts[lv]
        points = abs(
            ejection_fraction(edv - ed.basal_lv[1], esv - es.basal_lv[1]) - ejection_fraction(edv, esv)
        )
        words = f"{points:.1f} points of the LV's EF rest on the last slice at the base"
        yield Sign(
            review.BASAL, _WEIGHT_OF_BASAL_POINT * min(points, _MOST_BASAL_POINTS), words, es.basal_lv[0], ES
        )


def review_of_table(measures: MeasureTable, scans: Iterable[Scan]) -> dict[Scan, Review]:
    """Each patient's review, from the volumes alone."""
    names = {"lv_edv": (LV, ED), "lv_esv": (LV, ES), "rv_edv": (RV, ED), "rv_esv": (RV, ES)}
    names |= {"myo_mass": (MYO, ED), "myo_esv": (MYO, ES)}
    signs: dict[Scan, list[Sign]] = {scan: [] for scan in scans}
    sizes: dict[Scan, Sizes] = {scan: {} for scan in signs}
    for name, scan in itertools.product(filter(measures.__contains__, names), signs):
        number = measures[name].get(scan, MeasureValue()).number
        sizes[scan][names[name]] = number / MYOCARDIUM_G_PER_ML if name == "myo_mass" else number
        signs[scan] += [Sign(review.NO_MAP, 1 / len(names), f"no {name}")] if math.isnan(number) else []
    for scan, sign in _against_laws(sizes):
        signs[scan].append(sign)
    return {scan: _review(of_scan) for scan, of_scan in signs.items()}


def _against_laws(sizes: Mapping[Scan, Sizes]) -> Iterator[tuple[Scan, Sign]]:
    """Muscle keeps its volume, a ventricle contracts, and both pump the same blood."""
    ratios: dict[str, dict[Scan, tuple[float, str]]] = {review.CONSERVATION: {}, review.STROKE: {}}
    for scan, size in sizes.items():
        beats = {name: (size.get((name, ED), 0), size.get((name, ES), 0)) for name in HEART}
        beats = {name: (ed, es) for name, (ed, es) in beats.items() if ed > 0 and es > 0}
        for name in (name for name in (LV, RV) if name in beats and beats[name][1] > beats[name][0]):
            yield scan, Sign(review.STROKE, _RISK_OF_THE_IMPOSSIBLE, f"the {name} is larger at ES than at ED")
        if MYO in beats:
            change = beats[MYO][1] / beats[MYO][0] - 1
            words = f"the myocardium's volume changes by {change:+.0%} from ED to ES"
            ratios[review.CONSERVATION][scan] = change, words
        if LV in beats and RV in beats:
            left, right = (beats[name][0] - beats[name][1] for name in (LV, RV))
            (less, least), (more, most) = sorted([(LV, left), (RV, right)], key=lambda side: side[1])
            words = f"the {less} pumps {min(1, 1 - least / most) if most > 0 else 0:.0%} less than the {more}"
            ratios[review.STROKE][scan] = 2 * (left - right) / (beats[LV][0] + beats[RV][0]), words
    for kind, by_scan in ratios.items():
        usual, slack, weight = _LAWS[kind]
        usual = median(ratio for ratio, _ in by_scan.values()) if len(by_scan) >= _LEAST_COHORT else usual
        for scan, (ratio, words) in by_scan.items():
            if (excess := abs(ratio - usual) - slack) > 0:
                if kind == review.CONSERVATION and abs(ratio) < slack:
                    words += f", where {usual:+.0%} is usual"
                yield scan, Sign(kind, weight * min(excess, 1), words)


def _against_rivals(dice: Mapping[Key, Mapping[str, float]], n_phases: int) -> Iterator[tuple[Scan, Sign]]:
    """Signs from disagreement with other runs. One that differs everywhere says nothing of any one case."""
    losses: dict[str, list[float]] = {}
    for rival, value in (item for by_rival in dice.values() for item in by_rival.items()):
        losses.setdefault(rival, []).append(1 - value)
    means = {rival: fmean(of_rival) for rival, of_rival in losses.items() if any(of_rival)}
    witnesses = [rival for rival, mean in means.items() if mean <= _MOST_FURTHER * min(means.values())]
    for key, by_rival in dice.items():
        if witnessed := {rival: by_rival[rival] for rival in witnesses if rival in by_rival}:
            furthest = min(witnessed, key=witnessed.__getitem__)
            words = f"Dice {witnessed[furthest]:.2f} with {furthest}"
            yield (
                key.scan,
                Sign(review.RIVALS, (1 - fmean(witnessed.values())) / n_phases, words, phase=key.phase),
            )


def told(signs: Sequence[Sign]) -> list[Sign]:
    """The signs that a reader is told: the weightiest, and of each kind only one."""
    by_kind: dict[str, Sign] = {}
    least = {review.BASAL: _WEIGHT_OF_BASAL_POINT * _USUAL_BASAL_POINTS}
    weighty = (sign for sign in signs if sign.risk >= least.get(sign.kind, _LEAST_TO_TELL))
    for sign in sorted(weighty, key=lambda sign: -sign.risk):
        by_kind.setdefault(sign.kind, sign)
    # A slice in two pieces is both an anatomical fault and a sign of its own.
    distinct: dict[object, Sign] = {}
    for sign in by_kind.values():
        distinct.setdefault((sign.about or sign.kind, sign.phase, sign.slice), sign)
    return list(distinct.values())[:_MOST_REASONS]


def _review(signs: Sequence[Sign]) -> Review:
    has_no_map = any(sign.kind == review.NO_MAP and sign.risk == 1 for sign in signs)
    risk = 1.0 if has_no_map else abs(math.expm1(-math.fsum(sign.risk for sign in signs)))
    return Review(risk, "; ".join(map(str, told(signs))) or "nothing stands out", signs)
