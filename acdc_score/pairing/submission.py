"""The files of one run, and what their names say."""

import fnmatch
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.keys import PHASES, SINGLE, Scan
from acdc_score.core.patients import Patient, Patients, views_of
from acdc_score.formats.assembly import Stored, looks_like_an_image
from acdc_score.formats.readers import choose_array
from acdc_score.formats.series import is_series
from acdc_score.formats.sources import Source
from acdc_score.options.parsing import Options
from acdc_score.pairing.frames import lone_frames, stored_as
from acdc_score.pairing.listings.listers import list_cases
from acdc_score.pairing.listings.listing import with_entries
from acdc_score.pairing.names import NNUNET_FOLD, Kind, Name, Naming, first_kind_present, parse_names
from acdc_score.pairing.reference import read_infos, with_first_frames
from acdc_score.pairing.reference_layout import described_as, infos_by_scan
from acdc_score.pairing.roster import ExpectedScan, Roster
from acdc_score.pairing.unread import why_none_is_read
from acdc_score.structs import replace

# A submission is read at the first of these that it has at all, so a lost `_pred` never falls back on `_gt`.
RUN_STANDINGS = ((Kind.PREDICTION, Kind.SEGMENTATION), (Kind.BARE,), (Kind.REFERENCE,))
RUN_ARRAYS = ("pred", "prediction", "seg", "mask")


def standing(name: Name) -> int:
    """The place of a label map's kind in `RUN_STANDINGS`. The lowest counts."""
    return next(at for at, kinds in enumerate(RUN_STANDINGS) if name.kind in kinds)


class Submission:
    """The label maps that make up one run."""

    def __init__(self, source: Source, options: Options, roster: Roster) -> None:
        kept = [entry for entry in source.entries if not _is_excluded(entry.path, options.cases.exclude)]
        kept = [entry for entry in kept if NNUNET_FOLD.search(entry.path)] or kept
        self._listing = list_cases(with_entries(source, kept), options, roster.listing, roster.has_labels)
        self._options, self._views = options, tuple(views_of(roster.scans))
        self._has_reference_labels = roster.has_labels
        self.source, self.notes = self._listing.source, list(self._listing.notes)
        self.entries, self.paths = self.source.by_path(), self.source.paths
        self.named(options.cases.name_pattern, self._listing.names)

    def named(self, pattern: str | None, known: Mapping[str, Name]) -> "Submission":
        """Reads its names in this way from now on."""
        cases, preset = self._options.cases, self._options.reading.dataset.names
        self.naming = Naming(pattern, preset, self.source.folder_name, known, self._views, cases.view)
        self.names, self.unmatched = parse_names(self.paths, self.naming)
        if not self._has_reference_labels:
            self.names = self._with_images_told_apart(self.names)
        self.phased = first_kind_present(
            [name for name in self.names if name.phase is not None], RUN_STANDINGS
        )
        self.without_phase = [name for name in self.names if name.phase is None]
        label_maps = [name for name in self.names if name.kind != Kind.IMAGE]
        self.volumes = [name.path for name in label_maps or self.names]
        entries = (self.entries[name.path] for name in self.names if not self.entries[name.path].format)
        self.array = (cases.array or "").lower() or choose_array(entries, RUN_ARRAYS, "label")
        self._is_series: dict[str, bool | None] = {}
        return self

    @property
    def why_none_is_read(self) -> Problem | None:
        return None if self.naming.known else why_none_is_read(self.paths, self._listing.n_images)

    def is_series(self, name: Name) -> bool | None:
        """None for a file that cannot be read."""
        if name.path not in self._is_series:
            self._is_series[name.path], labels = None, self._options.reading.run_labels
            with suppress(Refusal):
                self._is_series[name.path] = name.is_whole and is_series(
                    stored_as([name], self.entries, self.array), labels
                )
        return self._is_series[name.path]

    @property
    def label_maps(self) -> list[Name]:
        """Beside maps of ED and ES, a patient who has only a cine counts too."""
        others = first_kind_present(self.without_phase, RUN_STANDINGS)
        if not (self.phased and others) or standing(others[0]) > standing(self.phased[0]):
            return self.phased or others
        scans = {name.scan for name in self.phased}
        cines = (name for name in others if name.scan not in scans and self.is_series(name) is not False)
        return [*self.phased, *cines]

    def expected_without_reference(self) -> list[ExpectedScan]:
        """Every phase of every patient that it has. Lone frames have no phase, unless --phase gives one."""
        patients = Patients.of(replace(patient, aliases=()) for patient in reversed(self.described.values()))
        if lone := lone_frames(self.phased, [scan for scan in patients if patients[scan].frames]):
            phase = self._options.cases.phase or SINGLE
            return [
                ExpectedScan(replace(patients[scan], frames={phase: lone[scan]}), {phase: None})
                for scan in lone
            ]
        has_phases = self.phased or not self.label_maps or self.is_series(self.label_maps[0])
        cases = dict.fromkeys(PHASES if has_phases else (SINGLE,))
        return [ExpectedScan(patient, cases) for patient in patients.values()]

    def image_of(self, name: Name) -> Stored | None:
        """The image that lies with one of its label maps."""
        listed, image = self._listing.images.get(name.path), self._images.get((name.scan, name.phase))
        return listed or (stored_as([image], self.entries, None) if image else None)

    @cached_property
    def _images(self) -> dict[tuple[Scan, str | int | None], Name]:
        has_suffixes = any(name.kind not in (Kind.BARE, Kind.IMAGE) for name in self.names)
        kinds = (Kind.IMAGE, Kind.BARE) if has_suffixes else (Kind.IMAGE,)
        return {(name.scan, name.phase): name for name in self.names if name.kind in kinds and name.is_whole}

    @cached_property
    def described(self) -> dict[str, Patient]:
        """By the path of each label map: its patient, with what the run's own Info.cfg says."""
        names, infos = self.label_maps, infos_by_scan(read_infos(self.source), self.label_maps)
        patients = with_first_frames([described_as(name.patient, infos.get(name.scan)) for name in names])
        return {name.path: patient for name, patient in zip(names, patients, strict=True)}

    def _with_images_told_apart(self, names: list[Name]) -> list[Name]:
        """Beside `_gt` files, the bare ones are a model's labels or the images. The first of them tells."""
        labelled = {(name.scan, name.phase) for name in names if name.kind == Kind.REFERENCE}
        twin = next(
            (name for name in names if name.kind == Kind.BARE and (name.scan, name.phase) in labelled), None
        )
        if twin is None or not looks_like_an_image(self.entries[twin.path], self._options.reading.run_labels):
            return names
        return [replace(name, kind=Kind.IMAGE) if name.kind == Kind.BARE else name for name in names]


def _is_excluded(path: str, globs: Sequence[str]) -> bool:
    """A glob may match a file or a folder, at any depth."""
    patterns = (glob.replace("\\", "/").removeprefix("./").strip("/") for glob in globs)
    return any(fnmatch.fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in patterns)
