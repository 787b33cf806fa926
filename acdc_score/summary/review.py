"""Which patients a person should look at first, and why. It uses no reference."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple

from acdc_score.core.keys import ED, ES, HEART, LV, MYO, RV, SINGLE, Case, Patient
from acdc_score.core.measures import MYOCARDIUM_G_PER_ML, Values
from acdc_score.core.text import natural_order
from acdc_score.measures.rivals import Agreement
from acdc_score.measures.signs import CaseSigns, spoken
from acdc_score.results.rows import ReviewRow

UNREAD, MISSING, CONSERVATION, STROKE, RIVALS = (
    "unread",
    "missing-structure",
    "myocardium",
    "stroke-volume",
    "rivals",
)
_LEAST_TO_TELL, _MOST_REASONS = 0.02, 3
_LEAST_COHORT = 10  # whose median says what is usual for the run
_RISK_OF_THE_IMPOSSIBLE = 0.15
_MOST_FURTHER = 1.5  # than its closest rival, for another run to count as a witness


class _Law(NamedTuple):
    """A ratio that changes little from heart to heart.

    The figures are of the experts' labels of ACDC's training set.
    """

    usual: float
    slack: float
    weight: float


_LAWS = {CONSERVATION: _Law(0.12, 0.12, 0.8), STROKE: _Law(0, 0.15, 0.5)}


class Reason(NamedTuple):
    kind: str
    risk: float
    words: str
    phase: str = ""
    slice: int | None = None

    def __str__(self) -> str:
        when = f" at {self.phase}" if self.phase not in ("", SINGLE) else ""
        return self.words + when + ("" if self.slice is None else f", slice {self.slice}")


Sizes = dict[tuple[str, str], float]  # of a patient, by structure and phase, in any one unit


def reasons_of_maps(
    run: str,
    cases: Mapping[Case, CaseSigns | None],
    structures: Sequence[str],
    patients: Mapping[str, Patient],
    agreement: Agreement,
) -> dict[str, list[Reason]]:
    """By patient. A case that was not read is None."""
    views: dict[str, dict[Case, CaseSigns | None]] = {}
    for case, own in cases.items():
        views.setdefault(patients[case.patient].view, {})[case] = own
    reasons: dict[str, list[Reason]] = {}
    for own_cases in views.values():
        reasons |= _of_one_view(
            own_cases, structures, {case: agreement.get((run, case), {}) for case in own_cases}
        )
    return reasons


def _of_one_view(
    cases: Mapping[Case, CaseSigns | None],
    structures: Sequence[str],
    dice: Mapping[Case, Mapping[str, float]],
) -> dict[str, list[Reason]]:
    """`dice` is with each other run."""
    read = {case: own for case, own in cases.items() if own}
    # What a whole run lacks, it does not label.
    expected = [
        at
        for at, name in enumerate(structures)
        if name in HEART and any(own.counts[at] for own in read.values())
    ]
    n_phases = len({case.phase for case in cases})
    reasons: dict[str, list[Reason]] = {case.patient: [] for case in cases}
    sizes: dict[str, Sizes] = {}
    for case, own in cases.items():
        found = reasons[case.patient]
        if own is None:
            found.append(Reason(UNREAD, 1, "no label map that can be used", case.phase))
            continue
        if lacking := [spoken(structures[at]) for at in expected if not own.counts[at]]:
            found.append(
                Reason(MISSING, len(lacking) / len(expected), f"no {' and no '.join(lacking)}", case.phase)
            )
        found += [
            Reason(kind, risk / n_phases, words, case.phase, number if own.is_stack else None)
            for kind, risk, words, number in own.signs
        ]
        if own.is_stack:
            counts = zip(structures, own.counts, strict=True)
            sizes.setdefault(case.patient, {}).update({(name, case.phase): count for name, count in counts})
        if case.phase == ES and (ed := read.get(case.other_phase)) and 0 < ed.n_slices < own.n_slices:
            found.append(
                Reason(STROKE, _RISK_OF_THE_IMPOSSIBLE / 2, "the LV is in fewer slices at ED than at ES")
            )
    for key, reason in (*_against_laws(sizes), *_against_rivals(dice, n_phases)):
        reasons[key].append(reason)
    return reasons


def reasons_of_table(values: Values) -> dict[str, list[Reason]]:
    names = {"lv_edv": (LV, ED), "lv_esv": (LV, ES), "rv_edv": (RV, ED), "rv_esv": (RV, ES)}
    names |= {"myo_mass": (MYO, ED), "myo_esv": (MYO, ES)}
    sizes: dict[str, Sizes] = {key: {} for own in values.values() for key in own}
    reasons: dict[str, list[Reason]] = {key: [] for key in sizes}
    for name in (name for name in names if name in values):
        for key, value in values[name].items():
            sizes[key][names[name]] = value / MYOCARDIUM_G_PER_ML if name == "myo_mass" else value
            reasons[key] += [Reason(UNREAD, 1 / len(names), f"no {name}")] if math.isnan(value) else []
    for key, reason in _against_laws(sizes):
        reasons[key].append(reason)
    return reasons


def _against_laws(sizes: Mapping[str, Sizes]) -> Iterator[tuple[str, Reason]]:
    """Muscle keeps its volume, a ventricle contracts, and both pump the same blood."""
    ratios: dict[str, dict[str, tuple[float, str]]] = {CONSERVATION: {}, STROKE: {}}
    for key, own in sizes.items():
        beats = {name: (own.get((name, ED), 0), own.get((name, ES), 0)) for name in HEART}
        beats = {name: (ed, es) for name, (ed, es) in beats.items() if ed > 0 and es > 0}
        for name in (name for name in (LV, RV) if name in beats and beats[name][1] > beats[name][0]):
            yield key, Reason(STROKE, _RISK_OF_THE_IMPOSSIBLE, f"the {name} is larger at ES than at ED")
        if MYO in beats:
            change = beats[MYO][1] / beats[MYO][0] - 1
            ratios[CONSERVATION][key] = (
                change,
                f"the myocardium's volume changes by {change:+.0%} from ED to ES",
            )
        if LV in beats and RV in beats:
            left, right = (beats[name][0] - beats[name][1] for name in (LV, RV))
            (less, least), (more, most) = sorted([(LV, left), (RV, right)], key=lambda side: side[1])
            said = f"the {less} pumps {min(1, 1 - least / most) if most > 0 else 0:.0%} less than the {more}"
            ratios[STROKE][key] = 2 * (left - right) / (beats[LV][0] + beats[RV][0]), said
    for kind, by_patient in ratios.items():
        usual, slack, weight = _LAWS[kind]
        usual = (
            median(ratio for ratio, _ in by_patient.values()) if len(by_patient) >= _LEAST_COHORT else usual
        )
        for key, (ratio, words) in by_patient.items():
            if (excess := abs(ratio - usual) - slack) > 0:
                beside = (
                    f", where {usual:+.0%} is usual" if kind == CONSERVATION and abs(ratio) < slack else ""
                )
                yield key, Reason(kind, weight * min(excess, 1), words + beside)


def _against_rivals(dice: Mapping[Case, Mapping[str, float]], n_phases: int) -> Iterator[tuple[str, Reason]]:
    """A run that is far from this one everywhere says nothing of any one case."""
    losses: dict[str, list[float]] = {}
    for rival, value in (item for own in dice.values() for item in own.items()):
        losses.setdefault(rival, []).append(1 - value)
    means = {rival: fmean(own) for rival, own in losses.items() if any(own)}
    witnesses = [rival for rival, mean in means.items() if mean <= _MOST_FURTHER * min(means.values())]
    for case, own in dice.items():
        if found := {rival: own[rival] for rival in witnesses if rival in own}:
            furthest = min(found, key=found.__getitem__)
            said = f"Dice {found[furthest]:.2f} with {furthest}"
            yield case.patient, Reason(RIVALS, (1 - fmean(found.values())) / n_phases, said, case.phase)


def told(reasons: Sequence[Reason]) -> list[Reason]:
    """The weightiest, and of each kind only one."""
    ordered = sorted(
        (reason for reason in reasons if reason.risk >= _LEAST_TO_TELL), key=lambda reason: -reason.risk
    )
    firsts = {reason.kind: reason for reason in reversed(ordered)}
    distinct: dict[str, Reason] = {}
    for reason in (reason for reason in ordered if firsts[reason.kind] is reason):
        # A slice in two pieces is both an anatomical fault and a sign of its own.
        distinct.setdefault(str(reason).replace("in two pieces", "in pieces"), reason)
    return list(distinct.values())[:_MOST_REASONS]


def review_rows(
    run: str, reasons: Mapping[str, Sequence[Reason]], patients: Mapping[str, Patient]
) -> list[ReviewRow]:
    """A risk runs from 0 to 1, which only a patient whose map cannot be used has."""
    rows = []
    for key, own in reasons.items():
        is_unread = any(reason.kind == UNREAD and reason.risk == 1 for reason in own)
        risk = 1.0 if is_unread else -math.expm1(-sum(reason.risk for reason in own))
        rows.append(
            ReviewRow(
                run, 0, patients[key].name, risk, "; ".join(map(str, told(own))) or "nothing stands out"
            )
        )
    return ranked(rows)


def ranked(rows: Sequence[ReviewRow]) -> list[ReviewRow]:
    ordered = sorted(rows, key=lambda row: (-row.risk, natural_order(row.patient)))
    return [row._replace(rank=at) for at, row in enumerate(ordered, 1)]
