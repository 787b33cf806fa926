"""Whether a run's two files of a patient are its ED and its ES, and in that order."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from acdc_score.checks.records import Check, Doubt, explains_alone
from acdc_score.core.findings import Note, Problem
from acdc_score.core.keys import ED, LV, MYO, SINGLE, Key
from acdc_score.loading.study import Case

# By volumes alone, a patient is exchanged only if the LV grows this much and the myocardium keeps its size.
_CLEAR_GROWTH, _MOST_GROWTH, _MOST_CHANGE_OF_MUSCLE = 1.25, 8, 1.5
LEAST_CONTRACTION = 0.05  # under which two frames are neighbours in a cine


class _Phase(NamedTuple):
    """Sizes are in voxels."""

    lv: int
    myocardium: int
    true_lv: int | None
    shape: tuple[int, ...]
    is_guessed: bool
    dice: float = 0.0
    gain: float | None = None  # if it were taken for the other phase; None if that was not measured


class _Beat(NamedTuple):
    ed: _Phase
    es: _Phase

    @property
    def grows(self) -> bool:
        return 0 < self.ed.lv < self.es.lv

    @property
    def gains(self) -> tuple[float, float] | None:
        return None if self.ed.gain is None or self.es.gain is None else (self.ed.gain, self.es.gain)

    @property
    def is_telling(self) -> bool:
        """A single slice says too little by its size."""
        return bool(self.gains) or 1 not in self.ed.shape

    @property
    def leans_to_exchange(self) -> bool:
        return sum(self.gains) > 0 if self.gains else self.grows

    @property
    def is_exchanged_alone(self) -> bool:
        """Whatever the other patients show."""
        ed, es = self
        if self.gains:
            dice, gain = (ed.dice + es.dice) / 2, sum(self.gains) / 2
            # A failing heart hardly contracts, so an exchange gains little. There a growing LV must decide.
            return min(self.gains) > 0 and (explains_alone(dice, gain) or (self.grows and dice + gain >= 0.7))
        thinner, thicker = sorted((ed.myocardium, es.myocardium))
        if ed.true_lv is not None and es.true_lv is not None:
            misfit = abs(ed.lv - ed.true_lv) + abs(es.lv - es.true_lv)
            if 3 * (abs(es.lv - ed.true_lv) + abs(ed.lv - es.true_lv)) > misfit:
                return False
        return (
            _CLEAR_GROWTH * ed.lv <= es.lv < _MOST_GROWTH * ed.lv
            and thicker <= _MOST_CHANGE_OF_MUSCLE * thinner
        )

    @property
    def stands_still(self) -> bool:
        """Whether both files show the same moment."""
        ed, es = self
        change = abs(ed.lv - es.lv)
        if ed.true_lv and es.true_lv and self.gains:
            return max(self.gains) > 0 and 3 * change * ed.true_lv < ed.lv * (ed.true_lv - es.true_lv)
        return 0 < change < LEAST_CONTRACTION * ed.lv


def _phase(case: Case) -> _Phase | None:
    drawn, true, other = case.prediction, case.reference, case.other_phase
    if drawn is None or case.key.frame == SINGLE:
        return None
    true_lv = true.count_of(LV) if true else None
    phase = _Phase(
        drawn.count_of(LV), drawn.count_of(MYO), true_lv, drawn.grid.shape, case.run_map.is_phase_guessed
    )
    if not (true and other and other.reference) or other.reference.grid.shape != true.grid.shape:
        return phase
    if not phase.is_guessed and other.prediction:
        growth = (other.prediction.count_of(LV) - phase.lv) * (1 if case.key.frame == ED else -1)
        if growth < 0:  # as it should be, so a good run pays nothing
            return phase
    return phase._replace(dice=case.dice, gain=other.dice_of(drawn) - case.dice)


def _wrong_phases(phases: Mapping[Key, _Phase]) -> Iterator[Doubt]:
    beats = {
        (key, key.other_phase): _Beat(ed, es)
        for key, ed in phases.items()
        if key.phase == ED and (es := phases.get(key.other_phase)) and ed.shape == es.shape
    }
    for key, phase in phases.items():
        if phase.is_guessed and key.other_phase not in phases and (phase.gain or 0) >= 0.1:
            seen = "Its frame was taken for {phase}, but fits {other} better"
            yield Doubt((key,), Problem("unclear-frames", seen, phase=key.phase, other=key.other_phase.phase))
    guessed = [beat for beat in beats.values() if beat.ed.is_guessed]
    are_neighbours = 2 * sum(beat.stands_still for beat in guessed) > len(guessed)
    telling = [beat for beat in beats.values() if beat.is_telling]
    n_leaning = sum(beat.leans_to_exchange for beat in telling)
    is_usual = n_leaning >= 3 and 4 * n_leaning >= 3 * len(telling)
    for keys, beat in beats.items():
        if beat.ed.is_guessed and are_neighbours:
            seen = "The LV hardly changes between the run's two frames, so they are not ED and ES"
            yield Doubt(keys, Problem("unclear-frames", seen))
        elif beat.ed.is_guessed:
            if beat.leans_to_exchange:
                change = Note(
                    "The later frame has the larger heart, so it was taken for ED and the earlier for ES"
                )
                yield Doubt(keys, None, {"takes_other_phase": True}, change)
        elif beat.is_telling and (
            beat.is_exchanged_alone or (is_usual and (beat.leans_to_exchange or beat.grows))
        ):
            yield Doubt(keys, _in_words(beat), {"takes_other_phase": True}, Note("ED and ES exchanged"))


def _in_words(beat: _Beat) -> Problem:
    ed, es = beat
    if beat.gains and beat.leans_to_exchange:
        dice, seen = (
            (ed.dice + es.dice) / 2,
            "Mean Dice is {dice:.2f}, but would be {exchanged:.2f} with ED and ES exchanged",
        )
        return Problem("phases-look-swapped", seen, dice=dice, exchanged=dice + sum(beat.gains) / 2)
    seen = "The LV has {at_es:,} voxels at ES and only {at_ed:,} at ED, where it should be largest"
    return Problem("phases-look-swapped", seen, at_es=es.lv, at_ed=ed.lv)


PHASE_ORDER = Check("phases", _phase, _wrong_phases)
