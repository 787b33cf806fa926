"""Scoring inside the training loop, by the engine that scores files."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.checks.content import lack_of_probabilities
from acdc_score.checks.evidence import Examination, ExaminedCase, Examiner
from acdc_score.checks.resolving import overruled_in_reference, resolve
from acdc_score.core.findings import Finding, Place, Problem, Refusal
from acdc_score.core.keys import LONG_AXIS, PHASES, SINGLE, Case, Patient, case_order, patient_key, split_view
from acdc_score.core.measures import WALL
from acdc_score.core.table import Table
from acdc_score.core.text import encodable
from acdc_score.core.volumes import Channels, Volume
from acdc_score.datasets.acdc import dataset_with
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.channels import LOGITS, as_channels
from acdc_score.library.added_case import AddedCase
from acdc_score.library.arrays import argmax_over, as_array, in_file_order, one_case
from acdc_score.library.functions import drawn, with_keywords
from acdc_score.library.results import Results
from acdc_score.library.stored_truth import StoredTruth
from acdc_score.loading.maps import SPACING_DOUBT, Truth, prediction_of, truth_of
from acdc_score.loading.studies import Handling, LoadedCase, RunCase
from acdc_score.measures.rows import CaseRows, Measurer
from acdc_score.options import checks
from acdc_score.options.parsing import Options, parse_options
from acdc_score.pairing.arguments import PathLike, existing
from acdc_score.pairing.planning import about_chosen
from acdc_score.parallel import Answer
from acdc_score.report.tables.leaderboard import unlabelled_note
from acdc_score.results.outcome import ReferenceFacts, ResultFiles, ScoredRun, parts_of
from acdc_score.results.views import with_view_columns
from acdc_score.stats.bootstrap import NoBootstrap
from acdc_score.store.saved import Saved
from acdc_score.summary.gates.baseline import prepare_gates, require_gated_groups, require_gated_metrics
from acdc_score.summary.groupings import choose_groupings
from acdc_score.summary.people import notes_on_people
from acdc_score.summary.runs import scored_run
from acdc_score.summary.summarise import summarise
from acdc_score.summary.summary import Summary

_ADVICE = {
    "non-integer-labels": "For logits or probabilities, pass channel_axis or take the argmax yourself.",
    "unknown-label": 'Name its values, as in Scorer(labels="lv=1,myo=2,rv=3,background=4"). '
    "Logits need channel_axis.",
    "no-probabilities": "Pass the softmax on the reference's grid, with channel_axis.",
    "shape-mismatch": "Give it the reference's shape, or pass resample= to the Scorer.",
}
_ON_SPACING = (
    " Give spacing in the order of the arrays' own axes. PyTorch's collate turns tuples into one tensor per "
    "axis, so put it into each sample as a tensor or an array."
)


class Scorer:
    """Scores arrays and tensors case by case. It keeps their rows, and hardly any voxels.

    Parameters
    ----------
    reference
        A path. If given, the truth and the voxel size come from there, and `add` takes the prediction alone.
    name
        The run's name in the tables.
    channel_axis
        The default for `add`.
    **options
        Those keywords of `score` that apply, such as `labels`, `keep_largest`, `also` and `min`. `spacing`,
        in mm, is the default for `add`.

    Raises
    ------
    UsageError
        An argument cannot be used.
    UnusableReferenceError
        The reference on disk is damaged, ambiguous or empty.
    """

    @with_keywords("Scorer")
    def __init__(
        self,
        reference: PathLike | None = None,
        *,
        name: str = "run",
        channel_axis: int | None = None,
        **options: Any,
    ) -> None:
        parsed = parse_options("Scorer", **options)
        self._name, self._channel_axis = str(name), channel_axis
        self._stored = None if reference is None else StoredTruth(existing(reference).absolute(), parsed)
        self._options = replace(parsed, reading=self._stored.reading) if self._stored else parsed
        if of_cycles := [group for group in parsed.metrics.measures if group != WALL]:
            raise UsageError(f"The measures {of_cycles[0]} need whole series. Save them, and call score().")
        reading = self._options.reading
        # Whether the cases have phases is not known yet.
        dataset = dataset_with(reading.reference_labels, (*PHASES, SINGLE), reading.dataset)
        measures = dataset.measures_taken(parsed.metrics.measures)
        self._examiner = Examiner(reading, Measurer(parsed.metrics, parsed.analysis.is_asked, measures))
        require_gated_groups(dataset, parsed)
        self._baseline = prepare_gates(
            [self._name], dataset, parsed.metrics.for_reference(False).computed, parsed
        )
        self.reset()

    def reset(self) -> None:
        """Forget every case, as for a new epoch. A reference from disk stays decoded."""
        self._cases: dict[Case, AddedCase] = {}
        self._patients: dict[str, Patient] = {}
        self._kind: dict[str, str] = {}

    def add(
        self,
        prediction: Any,
        reference: Any = None,
        *,
        patient: str | int,
        phase: str | None = None,
        spacing: Any = None,
        channel_axis: int | None = None,
    ) -> None:
        """Score one case.

        Parameters
        ----------
        prediction, reference
            Arrays or tensors of labels, 2D or 3D and of one shape. An empty prediction scores as a failure.
        patient
            A name or a number.
        phase
            "ED" or "ES". Without it each patient is one case, whose only clinical measures are its volumes.
        spacing
            The voxel size in mm, in the order of the arrays' own axes. Without it, distances are in voxels.
        channel_axis
            The axis over which to take the argmax of logits or of one-hot maps.

        Raises
        ------
        UsageError
            The call has a mistake, such as unequal shapes or a case that was added before. Nothing is added.
        """
        case, known = self._case_of(patient, phase)
        chosen = self._options.cases
        if chosen.phase not in (None, case.phase) or (chosen.view or known.view).upper() != known.view:
            return
        if case in self._cases:
            raise UsageError(
                f"{Case(known.name, case.phase)} was added already. "
                "Give each case its own patient and phase, "
                "and call reset() between epochs."
            )
        axis = self._channel_axis if channel_axis is None else channel_axis
        take = self._from_disk if self._stored else self._from_arrays
        volume, truth = take(self._volume_of(prediction, axis), reference, spacing, axis, case)
        truth = truth._replace(view=known.view)
        reading = _as_usage("prediction", prediction_of, volume, truth, self._options.reading)
        if reading.segmentation is None:
            raise _unscorable("prediction", reading.problems[0])
        if self._options.reading.seeks_probabilities and (
            lack := lack_of_probabilities(LoadedCase(case, Place(""), truth, reading, reading.segmentation))
        ):
            raise _unscorable("prediction", lack)
        assert truth.facts
        kind = {"a phase": str(case.phase != SINGLE), "a spacing": str(truth.facts.has_spacing)}
        self._require_alike(kind)
        if not self._stored:  # two arrays have their axes in one order
            reading = reading._replace(order_is_open=False)
        added = AddedCase.of(case, Place(self._name, known.name, case.phase), truth, reading, self._examiner)
        of_patient = {other: self._cases[other].truth for other in [case.other_phase] if other in self._cases}
        per_patient = [check for check in self._examiner.reference_checks if not check.needs_all_patients]
        with self._reference_errors():
            overruled_in_reference(
                per_patient,
                of_patient | {case: added.truth},
                {case.patient: known},
                self._options.reading.ignore,
            )
        self._cases[case] = added
        self._patients.setdefault(case.patient, known)
        self._kind |= kind

    @contextmanager
    def _reference_errors(self) -> Iterator[None]:
        """A reference that came as arrays is an argument, with keywords for options."""
        try:
            yield
        except UnusableReferenceError as error:
            if self._stored:
                raise
            message = re.sub(r"--(labels|ignore) (\S*[^\s.])", r'\1="\2"', str(error))
            message = message.replace("by listing the others in --patients", "of add()").replace(
                "--spacing", "spacing="
            )
            raise UsageError(message + (_ON_SPACING if SPACING_DOUBT in message else "")) from None

    def _case_of(self, patient: Any, phase: Any) -> tuple[Case, Patient]:
        patient = patient.item() if getattr(patient, "shape", None) in ((), (1,)) else patient
        if not isinstance(patient, str | int) or not str(patient).strip():
            raise UsageError(
                f"patient must be one name or number, not {patient!r}. Add a batch case by case."
            )
        phase = phase or self._options.cases.phase or SINGLE
        phase = SINGLE if phase == SINGLE else checks.one_of(PHASES)("phase", phase)
        if self._stored is None:
            key = patient_key(str(patient))
            name, stated = encodable(str(patient).strip()), (self._options.cases.view or "").upper()
            view = split_view(name, (*self._options.reading.dataset.names.views, *filter(None, [stated])))[1]
            known = Patient(name, view=view or (stated if stated in LONG_AXIS else ""))
            return Case(key, phase), self._patients.get(key, known)
        key, reference = self._stored.key_of(str(patient)), self._stored.reference
        if Case(key, phase) not in reference.cases:
            phases = [f'phase="{known}"' for known in PHASES if Case(key, known) in reference.cases]
            raise UsageError(f"For {patient}, the reference needs {' or '.join(phases) or 'no phase'}.")
        return Case(key, phase), reference.patients[key]

    def _volume_of(self, prediction: Any, axis: int | None) -> Volume:
        array, reading = as_array(prediction, "prediction"), self._options.reading
        if axis is None:
            return Volume(None, array)
        labels, channels = argmax_over(array, axis, reading.run_labels, "prediction"), None
        if reading.seeks_probabilities:
            channels = as_channels(np.moveaxis(array, axis, 0), reading.run_labels) or Channels(
                LOGITS, (), ()
            )
        return Volume(None, labels, channels=channels)

    def _from_disk(
        self, prediction: Volume, reference: Any, spacing: Any, _axis: int | None, case: Case
    ) -> tuple[Volume, Truth]:
        assert self._stored
        if reference is not None or spacing is not None:
            raise UsageError(
                "This Scorer takes the reference and the spacing from disk, so add() takes neither."
            )
        return _changed(prediction, partial(one_case, role="prediction")), self._stored.truth_of(case)

    def _from_arrays(
        self, prediction: Volume, reference: Any, spacing: Any, axis: int | None, _case: Case
    ) -> tuple[Volume, Truth]:
        reading = self._options.reading
        if reference is None:
            raise UsageError("add() needs the reference too, unless the Scorer was made with reference=PATH.")
        drawn, true = prediction.voxels, as_array(reference, "reference")
        if axis is not None and true.ndim > drawn.ndim and true.shape[axis] > 1:
            true = argmax_over(true, axis, reading.reference_labels, "reference")
        elif axis is not None and true.ndim > drawn.ndim:
            true = true.squeeze(axis)
        if true.dtype == np.bool_ and len(reading.reference_labels.scored_values) > 1:
            raise UsageError(
                "The reference is one mask, and nothing says of which structure. Name it, "
                'as in Scorer(labels="lv=1").'
            )
        had_three_axes = true.ndim > 2
        drawn, true = one_case(drawn, "prediction"), one_case(true, "reference")
        if drawn.shape != true.shape and not (reading.resample and drawn.ndim == true.ndim):
            remedy = (
                "pass channel_axis if one has a channel per class"
                if drawn.ndim != true.ndim
                else "transpose or resize the prediction, or pass resample= to the Scorer"
            )
            raise UsageError(
                f"The prediction has the shape {drawn.shape}, but the reference {true.shape}: {remedy}."
            )
        steps_mm = reading.spacing if spacing is None else checks.voxel_size("spacing", spacing)
        if steps_mm and had_three_axes and (true.ndim, len(steps_mm)) == (2, 3):
            steps_mm = steps_mm[1:]  # that of the axis that was dropped
        arrange, steps_mm = in_file_order(true.shape, steps_mm)
        volume = Volume(None, arrange(true), axes_are_known=True, spacing_mm=steps_mm)
        truth = _as_usage(
            "reference", truth_of, volume, replace(reading, spacing=None) if reading.spacing else reading
        )
        arranged = _changed(prediction, lambda array: arrange(one_case(array, "prediction")))
        return replace(arranged, axes_are_known=True), truth

    def _require_alike(self, kind: Mapping[str, str]) -> None:
        for what, value in kind.items():
            if self._kind.get(what, value) != value:
                raise UsageError(
                    f"Some cases have {what} and others none. Give it for all of them, or for none."
                )

    def merge(self, other: "Scorer") -> "Scorer":
        """Take in the cases of another process. A case that both have counts once.

        Parameters
        ----------
        other
            A scorer that was made with the same keywords.

        Returns
        -------
        Scorer
            This one.

        Raises
        ------
        UsageError
            The keywords differ, or the two have different references for one case.
        """
        if (
            not isinstance(other, Scorer)
            or (other._name, other._options) != (self._name, self._options)
            or bool(other._stored) != bool(self._stored)
        ):
            raise UsageError("merge() takes a Scorer that was made with the same keywords.")
        self._require_alike(other._kind)
        for case in self._cases.keys() & other._cases.keys():
            if self._cases[case].digest != other._cases[case].digest:
                raise UsageError(
                    f"Both scorers have {case}, with different references. "
                    "A patient needs one name in all processes, and its own."
                )
        self._cases, self._patients = other._cases | self._cases, other._patients | self._patients
        self._kind |= other._kind
        return self

    def results(self) -> Results:
        """Sum up the cases so far.

        Returns
        -------
        Results
            Intervals and ranks are worked out only when a table is used, so `flat` is quick.

        Raises
        ------
        UsageError
            No case was added, or the references as a whole are in doubt.
        """
        if not self._cases:
            raise UsageError("There are no results yet: add() a case first.")
        added, findings = dict(self._cases), []
        if self._stored:
            findings += self._add_missing(added, self._stored)
        added = {case: added[case] for case in sorted(added, key=case_order)}
        examination = Examination(
            {case: found.truth for case, found in added.items()},
            {(self._name, case): found.examined for case, found in added.items()},
        )
        with self._reference_errors():
            resolution = resolve(examination, self._patients, self._examiner, partial(self._reexamine, added))
        phases = (SINGLE,) if next(iter(added)).phase == SINGLE else PHASES
        dataset = dataset_with(self._options.reading.reference_labels, phases, self._options.reading.dataset)
        patients = {case.patient: self._patients[case.patient] for case in added}
        facts = ReferenceFacts(dataset, patients, resolution.reference_cases)
        options = replace(self._options, metrics=self._options.metrics.for_reference(facts.has_spacing))
        require_gated_metrics(options.metrics.computed, options.gates)
        known = self._stored.reference.patients if self._stored else patients
        groupings, noticed, notes = choose_groupings({self._name: {}}, known, patients, options.analysis)
        findings += noticed + resolution.findings
        run = scored_run(self._name, resolution, facts, groupings[self._name], options)
        summary = Summary([run], facts, options, NoBootstrap())
        unlabelled = [
            name for name in dataset.structures if all(name in part.unlabelled for part in summary.runs)
        ]
        notes += [*resolution.notes, *resolution.on_ignored, *(self._stored.notes if self._stored else [])]
        notes += [
            *notes_on_people(patients),
            *([unlabelled_note(unlabelled)] if unlabelled else []),
        ]
        tables: dict[str, Table[Any]] = {"geometric": summary.geometric, "clinical": summary.clinical}
        means = with_view_columns(tables, parts_of(summary.runs), patients)
        return Results(partial(_summarised, run, facts, findings, options, self._baseline), notes, means)

    def _reexamine(
        self,
        added: Mapping[Case, AddedCase],
        keys: Collection[RunCase],
        handlings: Mapping[RunCase, Handling],
    ) -> dict[RunCase, ExaminedCase[CaseRows]]:
        again = {key: added[key[1]].under(handlings[key], self._examiner) for key in keys}
        return {key: examined for key, examined in again.items() if examined}

    def _add_missing(self, added: dict[Case, AddedCase], stored: StoredTruth) -> list[Finding]:
        """A patient that was added counts with each of its phases."""
        findings = about_chosen(
            stored.reference.findings, self._patients, stored.reference.patients, self._options.cases.phase
        )
        for case in (Case(key, phase) for key in self._patients for phase in stored.phases):
            if case not in added and case in stored.reference.cases:
                place = Place(self._name, self._patients[case.patient].name, case.phase)
                added[case] = AddedCase.missing(case, place, stored.truth_of(case), self._examiner)
                advice = 'Add it, or score one phase alone, as in Scorer(phase="ED").'
                findings.append(Problem("missing-case", "This case was not added", advice).at(*place))
        return findings


def _changed(volume: Volume, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Volume:
    return Volume(None, change(volume.voxels), channels=volume.channels and volume.channels.each(change))


def _summarised(
    run: ScoredRun, facts: ReferenceFacts, findings: list[Finding], options: Options, baseline: Saved | None
) -> ResultFiles:
    return drawn(summarise([run], facts, findings, [], options, baseline), options)


def _as_usage(role: str, work: Callable[..., Answer], *arguments: Any) -> Answer:
    try:
        return work(*arguments)
    except Refusal as refusal:
        raise _unscorable(role, refusal.problem) from None


def _unscorable(role: str, problem: Problem) -> UsageError:
    return UsageError(
        f"The {role} cannot be scored. {problem.reworded(advice=_ADVICE.get(problem.code, ''))}"
    )
