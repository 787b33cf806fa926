"""Scoring inside the training loop, by the engine that scores files."""

import copy
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.checks.content import lack_of_probabilities
from acdc_score.core.findings import Finding, Problem, Refusal, RefusedReferenceError
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import PHASES, REFERENCE, SINGLE, Key, Scan, Status, in_natural_order
from acdc_score.core.measures import WALL
from acdc_score.core.patients import Patient, Patients, with_views
from acdc_score.core.table import tables_of
from acdc_score.core.text import encodable
from acdc_score.core.views import is_view
from acdc_score.core.volumes import LOGITS, Channels, Volume
from acdc_score.datasets.acdc import dataset_with
from acdc_score.errors import UsageError
from acdc_score.formats.channels import as_channels
from acdc_score.library.added_case import AddedCase
from acdc_score.library.arrays import argmax_over, as_array, in_file_order, one_case
from acdc_score.library.functions import drawn, with_keywords
from acdc_score.library.results import Results
from acdc_score.library.slices import SlicedCase, SliceLayout, first_number, one_slice, slice_number
from acdc_score.library.stored_reference import StoredReference
from acdc_score.loading.maps import SPACING_DOUBT, as_prediction, as_reference
from acdc_score.loading.study import LoadedMap
from acdc_score.measures.cases import CaseScorer
from acdc_score.options import checks
from acdc_score.options.parsing import parse_options
from acdc_score.pairing.arguments import PathLike, existing
from acdc_score.pairing.choosing import about_chosen
from acdc_score.pipeline.assembling import assemble
from acdc_score.pipeline.examining import Examiner, Handlings
from acdc_score.pipeline.resolving import Resolution, doubts_about_reference, resolve
from acdc_score.report.tables.leaderboard import unlabelled_note
from acdc_score.results.files import ResultFiles, as_saved
from acdc_score.structs import replace
from acdc_score.summary.gates.baseline import prepare_gates, require_gated_groups
from acdc_score.summary.groupings import choose_groupings
from acdc_score.summary.people import notes_on_people
from acdc_score.summary.summarise import summarise
from acdc_score.summary.summary import Summary
from acdc_score.summary.tables import SCORE_TABLES

_Steps = tuple[float, ...] | None  # a voxel size in mm

_ADVICE = {
    "non-integer-labels": "For logits or probabilities, pass channel_axis or take the argmax yourself.",
    "unknown-label": (
        'Name its values, as in Scorer(labels="lv=1,myo=2,rv=3,background=4"). Logits need channel_axis.'
    ),
    "no-probabilities": "Pass the softmax on the reference's grid, with channel_axis.",
    "shape-mismatch": "Give it the reference's shape, or pass resample= to the Scorer.",
}

_ADVICE_BY_FACT = {
    "true_labels": 'If so, pass labels="{true_labels}".',
    "labels": "Give those cases the values {labels}, or leave them out of add().",
    "likely": "The sizes are probably {cause}: if so, the spacing is {likely}, with the slices last.",
    "extent": "The distance between the slices is probably wrong.",
}

_ADVICE_ON_REFERENCE = {
    "blank-reference": "Restore the labels, or leave them out of add().",
    "binary-reference": 'Name it, as in labels="lv=1".',
    "phases-look-swapped": "Correct their phases, or leave them out of add().",
    SPACING_DOUBT: " Give spacing in the order of the arrays' own axes, and with slice= the slices first. "
    "PyTorch's collate turns tuples into one tensor per axis, so put it into each sample as a tensor or "
    "an array.",
}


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
        self._name, self._channel_axis = str(name) or "run", channel_axis
        self._stored = None if reference is None else StoredReference(existing(reference).absolute(), parsed)
        self._options = replace(parsed, reading=self._stored.plan.reading) if self._stored else parsed
        if of_cycles := [group for group in parsed.metrics.measures if group != WALL]:
            raise UsageError(f"The measures {of_cycles[0]} need whole series. Save them, and call score().")
        reading = self._options.reading
        # Whether the cases have phases is not known yet.
        dataset = dataset_with(reading.reference_labels, (*PHASES, SINGLE), reading.dataset)
        measures = dataset.measures_taken(parsed.metrics.measures)
        self._examiner = Examiner(reading, CaseScorer(parsed.metrics, parsed.analysis.is_asked), measures)
        require_gated_groups(dataset, parsed)
        metrics = parsed.metrics.for_reference(False).computed
        self._baseline = prepare_gates([self._name], dataset, metrics, parsed)
        self._keywords = self._name, self._options, reference is None
        self.reset()

    def reset(self) -> None:
        """Forget every case, as for a new epoch. A reference from disk stays decoded."""
        self._cases: dict[Key, AddedCase] = {}
        self._sliced: dict[Key, SlicedCase] = {}
        self._patients: dict[Scan, Patient] = {}
        self._kind: dict[str, bool] = {}  # whether the cases have a phase, and a spacing

    def add(
        self,
        prediction: Any,
        reference: Any = None,
        *,
        patient: str | int,
        phase: str | None = None,
        spacing: Any = None,
        channel_axis: int | None = None,
        slice: int | None = None,
    ) -> None:
        """Score one case, or take one of its slices.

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
        slice
            The number of this 2D slice, counted from 0 or from 1. Slices may come in any order, and `spacing`
            then starts with the step between them. `results` stacks them, and scores the case in 3D.

        Raises
        ------
        UsageError
            The call has a mistake, such as unequal shapes or a case or a slice that was added before.
            Nothing is added.
        """
        key, known = self._case_of(patient, phase)
        chosen = self._options.cases
        if chosen.phase not in (None, key.frame) or not is_view(key.view, chosen.view or key.view):
            return
        if key in self._cases or (key in self._sliced and slice is None):
            raise UsageError(
                f"{known.case_name(key.phase)} was added already. Give each case its own patient and phase, "
                "and call reset() between epochs."
            )
        axis = self._channel_axis if channel_axis is None else channel_axis
        volume = self._volume_of(prediction, axis)
        if self._stored and not (reference is None and spacing is None):
            raise UsageError(
                "This Scorer takes the reference and the spacing from disk, so add() takes neither."
            )
        true = None if self._stored else self._true_labels(reference, volume.voxels, axis)
        steps_mm = self._options.reading.spacing if spacing is None else checks.voxel_size("spacing", spacing)
        if slice is None:
            self._add_case(key, known, volume, true, steps_mm)
            return
        drawn = one_slice(volume.voxels, "prediction")
        if volume.channels and axis is not None:  # its probabilities are scored too
            drawn = np.moveaxis(as_array(prediction, "prediction"), axis, 0).reshape(-1, *drawn.shape)
        arrays = [drawn] if true is None else [drawn, one_slice(true, "reference")]
        self._add_slice(key, known, slice_number(slice), arrays, steps_mm)

    def _add_slice(
        self, key: Key, known: Patient, number: int, arrays: list[NDArray[Any]], steps_mm: _Steps
    ) -> None:
        if arrays[1:]:
            self._require_one_shape(arrays[0].shape[-2:], arrays[1].shape)
        if arrays[1:] and steps_mm and len(steps_mm) != 3:
            raise UsageError("With slice=, spacing has three numbers: the step between slices comes first.")
        layout = SliceLayout(tuple(array.shape for array in arrays), steps_mm)
        case = self._sliced.get(key) or SlicedCase(known.case_name(key.phase), layout)
        case.add(number, layout, arrays)
        self._sliced[key] = case
        self._patients.setdefault(key.scan, known)

    def _stacked(self) -> "Scorer":
        """A scorer that has the slices as whole cases. This one keeps them, as more may come."""
        whole, first = copy.copy(self), first_number(self._sliced)
        whole._cases, whole._sliced, whole._kind = dict(self._cases), {}, dict(self._kind)
        for key in sorted(self._sliced, key=in_natural_order):
            case, on_disk = self._sliced[key], self._stored and self._stored.map_of(key).segmentation
            drawn, *true = case.stacked(first, on_disk.grid.shape[2] if on_disk else None)
            volume = self._volume_of(drawn, 0 if drawn.ndim > 3 else None)
            try:
                whole._add_case(
                    key,
                    self._patients[key.scan],
                    volume,
                    next(iter(true), None),
                    case.layout.spacing_mm,
                    True,
                )
            except UsageError as error:
                raise UsageError(f"{case.name}: {error}") from None
        return whole

    def _add_case(
        self,
        key: Key,
        known: Patient,
        volume: Volume,
        labels: NDArray[Any] | None,
        steps_mm: _Steps,
        is_stacked: bool = False,
    ) -> None:
        """`labels` are the reference's, unless that is on disk. What `is_stacked` has its slices first."""
        options = self._options.reading
        if labels is not None:
            volume, true = self._from_arrays(volume, labels, steps_mm, is_stacked)
        else:
            assert self._stored
            volume, true = _changed(volume, partial(one_case, role="prediction")), self._stored.map_of(key)
        with _as_usage("prediction"):
            drawn = as_prediction(volume, true, options)
            if drawn.segmentation is None:
                raise Refusal.of(drawn.problems[0])
            if options.seeks_probabilities and (lack := lack_of_probabilities(drawn)):
                raise Refusal.of(lack)
        kind = {"a phase": key.frame != SINGLE, "a spacing": drawn.segmentation.grid.has_spacing}
        self._require_alike(kind)
        # Two arrays have their axes in one order.
        drawn = drawn if self._stored else replace(drawn, order_is_open=False)
        added = AddedCase.of(key, known, drawn, true, self._examiner)
        of_patient = {other: self._cases[other].reference for other in self._cases.keys() & {key.other_phase}}
        per_patient = [check for check in self._examiner.reference_checks if not check.needs_all_patients]
        cases, patients = of_patient | {key: added.reference}, Patients.of([known])
        with self._reference_errors():
            try:
                doubts_about_reference(per_patient, cases, patients, options.ignore)
            except RefusedReferenceError as error:  # beside the other hearts, this one may be merely unusual
                cases |= {other: case.reference for other, case in self._cases.items()}
                per_patient = [] if error.problem.facts.get("may_be_unusual") else per_patient
                doubts_about_reference(
                    per_patient, cases, Patients(self._patients | patients), options.ignore
                )
        self._cases[key] = added
        self._patients.setdefault(key.scan, known)
        self._kind |= kind

    @contextmanager
    def _reference_errors(self) -> Iterator[None]:
        """Rewords an unusable reference of arrays as a mistake in the call, with advice on keywords."""
        try:
            yield
        except RefusedReferenceError as error:
            if self._stored:
                raise
            code, facts = error.problem.code, error.problem.facts
            advice = next((text for name, text in _ADVICE_BY_FACT.items() if name in facts), "")
            advice += _ADVICE_ON_REFERENCE.get(code, "")
            problem = error.problem.reworded(advice=advice.strip())
            raise UsageError(
                f'The reference cannot be used ({code}). {problem} ignore="{code}" takes it as it lies.'
            ) from None

    def _case_of(self, patient: Any, phase: Any) -> tuple[Key, Patient]:
        patient = patient.item() if getattr(patient, "shape", None) in ((), (1,)) else patient
        if not isinstance(patient, str | int) or not str(patient).strip():
            raise UsageError(
                f"patient must be one name or number, not {patient!r}. Add a batch case by case."
            )
        phase = phase or self._options.cases.phase or SINGLE
        phase = SINGLE if phase == SINGLE else checks.one_of(PHASES)("phase", phase)
        if self._stored is None:
            named = Patient(encodable(str(patient).strip()))
            views = self._options.reading.dataset.names.views
            (known,) = with_views([named], views, self._options.cases.view)
            return known.scan.at(phase), self._patients.get(known.scan, known)
        known = self._stored.patient_named(str(patient))
        if phase not in (cases := self._stored.plan.roster.scans[known.scan].cases):
            phases = [f'phase="{name}"' for name in PHASES if name in cases]
            raise UsageError(f"For {patient}, the reference needs {' or '.join(phases) or 'no phase'}.")
        return known.scan.at(phase), known

    def _volume_of(self, prediction: Any, axis: int | None) -> Volume:
        array, reading = as_array(prediction, "prediction"), self._options.reading
        if axis is None:
            return Volume(None, array)
        labels, channels = argmax_over(array, axis, reading.run_labels, "prediction"), None
        if reading.seeks_probabilities:
            channels = as_channels(np.moveaxis(array, axis, 0), reading.run_labels)
            channels = channels or Channels(LOGITS, (), ())
        return Volume(None, labels, channels=channels)

    def _true_labels(self, reference: Any, drawn: NDArray[Any], axis: int | None) -> NDArray[Any]:
        reading = self._options.reading
        if reference is None:
            raise UsageError("add() needs the reference too, unless the Scorer was made with reference=PATH.")
        true = as_array(reference, "reference")
        if axis is not None and true.ndim > drawn.ndim and true.shape[axis] > 1:
            true = argmax_over(true, axis, reading.reference_labels, "reference")
        elif axis is not None and true.ndim > drawn.ndim:
            true = true.squeeze(axis)
        if true.dtype == np.bool_ and len(reading.reference_labels.scored_values) > 1:
            raise UsageError(
                "The reference is one mask, and nothing says of which structure. Name it, "
                'as in Scorer(labels="lv=1").'
            )
        return true

    def _require_one_shape(self, drawn: tuple[int, ...], true: tuple[int, ...]) -> None:
        if drawn != true and not (self._options.reading.resample and len(drawn) == len(true)):
            remedy = "transpose or resize the prediction, or pass resample= to the Scorer"
            if len(drawn) != len(true):
                remedy = "pass channel_axis if one has a channel per class"
            raise UsageError(f"The prediction has the shape {drawn}, but the reference {true}: {remedy}.")

    def _from_arrays(
        self, prediction: Volume, true: NDArray[Any], steps_mm: _Steps, is_stacked: bool
    ) -> tuple[Volume, LoadedMap]:
        reading, had_three_axes = self._options.reading, true.ndim > 2
        true = one_case(true, "reference")
        self._require_one_shape(one_case(prediction.voxels, "prediction").shape, true.shape)
        if steps_mm and had_three_axes and (true.ndim, len(steps_mm)) == (2, 3):
            steps_mm = steps_mm[1:]  # that of the axis that was dropped
        arrange, steps_mm = in_file_order(true.shape, steps_mm, has_slices_first=is_stacked)
        volume = Volume(None, arrange(true), axes_are_known=True, spacing_mm=steps_mm)
        with _as_usage("reference"):
            loaded = as_reference(volume, replace(reading, spacing=None) if reading.spacing else reading)
        arranged = _changed(prediction, lambda array: arrange(one_case(array, "prediction")))
        return arranged._replace(axes_are_known=True), loaded

    def _require_alike(self, kind: Mapping[str, bool]) -> None:
        for what, value in kind.items():
            if self._kind.get(what, value) != value:
                raise UsageError(
                    f"Some cases have {what} and others none. Give it for all of them, or for none."
                )

    def merge(self, other: "Scorer") -> "Scorer":
        """Take in the cases of another process. A case or a slice that both have counts once.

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
        if not isinstance(other, Scorer) or other._keywords != self._keywords:
            raise UsageError("merge() takes a Scorer that was made with the same keywords.")
        self._require_alike(other._kind)
        for key in self._cases.keys() & other._cases.keys():
            if self._cases[key].reference.product.digest != other._cases[key].reference.product.digest:
                raise UsageError(
                    f"Both scorers have {self._patients[key.scan].case_name(key.phase)}, with different "
                    "references. A patient needs one name in all processes, and its own."
                )
        if both := (self._cases.keys() & other._sliced.keys()) | (self._sliced.keys() & other._cases.keys()):
            name = (self._sliced | other._sliced)[min(both)].name
            raise UsageError(f"One scorer has {name} whole, and the other in slices.")
        # Joining copies the slices, so that the two scorers stay apart.
        self._sliced |= {key: self._sliced.get(key, case).joined(case) for key, case in other._sliced.items()}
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
            No case was added, a case's slices have a gap, or the references as a whole are in doubt.
        """
        if self._sliced:
            return self._stacked().results()
        if not self._cases:
            raise UsageError("There are no results yet: add() a case first.")
        added, findings = self._with_missing(self._stored) if self._stored else (self._cases, [])
        phases = (SINGLE,) if next(iter(added)).frame == SINGLE else PHASES
        resolution = self._resolved(added, phases)
        resolution.findings += findings
        resolution.notes += self._stored.plan.notes if self._stored else []
        dataset = dataset_with(self._options.reading.reference_labels, phases, self._options.reading.dataset)
        known = self._stored.plan.roster.patients if self._stored else resolution.patients
        groupings = choose_groupings({self._name: {}}, known, resolution.patients, self._options.analysis)
        summary = assemble(resolution, dataset, self._options, groupings, self._baseline)
        quick = replace(summary, has_intervals=False)
        notes = [*summary.notes, *resolution.on_ignored, *notes_on_people(resolution.patients)]
        in_all = set(dataset.structures).intersection(*(run.unlabelled for run in quick.runs))
        if unlabelled := [name for name in dataset.structures if name in in_all]:
            notes.append(unlabelled_note(unlabelled))
        means = tables_of((table for table in SCORE_TABLES if table.name in ("geometric", "clinical")), quick)
        biplane = {self._name: summary.whole_runs[0].biplane}
        means = {name: as_saved(table, summary.reference.has_views, biplane) for name, table in means.items()}
        return Results(partial(_files_of, summary), notes, means)

    def _with_missing(self, stored: StoredReference) -> tuple[dict[Key, AddedCase], list[Finding]]:
        """The added cases and, as missing ones, the other phases of their patients."""
        added, roster = dict(self._cases), stored.plan.roster
        findings = about_chosen(roster.findings, self._patients, roster.patients, self._options.cases.phase)
        advice = 'Add it, or score one phase alone, as in Scorer(phase="ED").'
        problem = Problem("missing-case", "This case was not added", advice)
        for (scan, patient), phase in itertools.product(self._patients.items(), stored.plan.phases):
            if (key := scan.at(phase)) not in added and phase in roster.scans[scan].cases:
                missing = LoadedMap(unread=Status.MISSING)
                added[key] = AddedCase.of(key, patient, missing, stored.map_of(key), self._examiner)
                findings.append(problem.at(self._name, patient, phase))
        return added, findings

    def _resolved(self, added: Mapping[Key, AddedCase], phases: Sequence[str]) -> Resolution:
        """Puts the cases together into studies, and decides on the doubts about the whole run."""
        study_of = partial(self._examiner.result_of_cases, patients=self._patients)
        references, studies = {}, {}
        for subject, keys in group_by(sorted(added, key=in_natural_order), attrgetter("subject")).items():
            references[subject] = study_of({key: added[key].reference for key in keys})
            studies[subject] = study_of({key: added[key].examined for key in keys})

        def reexamine(changed: Mapping[str, Handlings]) -> None:
            for subject, handlings in changed.items():
                cases = dict(studies[subject].cases)
                for key, handling in handlings[self._name].items():
                    if handling != cases[key].handling:
                        cases[key] = added[key].under(handling, self._examiner) or cases[key]
                studies[subject] = study_of(cases)

        resolution = Resolution({REFERENCE: references, self._name: studies}, phases)
        with self._reference_errors():
            resolve(resolution, self._examiner, reexamine)
        return resolution


def _changed(volume: Volume, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Volume:
    return Volume(None, change(volume.voxels), channels=volume.channels and volume.channels.each(change))


@contextmanager
def _as_usage(role: str) -> Iterator[None]:
    """Raises `UsageError` for an array that is refused, as that is a mistake in the call."""
    try:
        yield
    except Refusal as refusal:
        problem = refusal.problem.reworded(advice=_ADVICE.get(refusal.problem.code, ""))
        raise UsageError(f"The {role} cannot be scored. {problem}") from None


def _files_of(summary: Summary) -> ResultFiles:
    return drawn(summarise(summary), summary.options)
