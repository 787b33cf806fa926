"""grand-challenge's algorithm phase.

The platform and the organiser name everything there, and the participant nothing.
"""

import csv
import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from acdc_score.core.grouping import unique
from acdc_score.core.keys import PHASES
from acdc_score.core.text import first_few
from acdc_score.errors import UsageError
from acdc_score.formats.readers import volume_extension
from acdc_score.formats.sources import Entry, Source, file_entry
from acdc_score.formats.tables.sheets import MOST_BYTES
from acdc_score.pairing.names import Name, Naming, parse_name, parse_names, stem_of
from acdc_score.pairing.roster import Roster
from acdc_score.structs import replace

_JOBS, _INPUTS = "predictions.json", "inputs.json"
_DIAGNOSIS = re.compile("diagnos|patholog|classif", re.IGNORECASE)


class _Socket(msgspec.Struct):
    slug: str = ""
    relative_path: str = ""


class _Image(msgspec.Struct):
    name: str


class _Value(msgspec.Struct):
    socket: _Socket | None = None
    interface: _Socket | None = None  # the socket's older name
    image: _Image | None = None
    value: Any = None

    @property
    def place(self) -> _Socket:
        return self.socket or self.interface or _Socket()

    @property
    def words(self) -> set[str]:
        return _words(self.place.slug, self.place.relative_path, self.image.name if self.image else "")


class _Job(msgspec.Struct):
    pk: str
    inputs: list[_Value]
    outputs: list[_Value] = []


def _decoded(entry: Entry, kind: Any = Any) -> Any:
    with entry.open() as stream:
        return msgspec.json.decode(stream.read(MOST_BYTES), type=kind)


def _jobs_in(source: Source) -> list[_Job] | None:
    """The platform's list of jobs. None in a phase that takes a zip, whatever predictions.json that holds."""
    entries, is_listed = source.by_path(), False
    with suppress(KeyError, msgspec.DecodeError):
        inputs = _decoded(entries[_INPUTS], list[_Value])
        if not (is_listed := any(_is_list_of_jobs(value.place) for value in inputs)):
            return None
    try:
        jobs: list[_Job] = _decoded(entries[_JOBS], list[_Job])
    except (KeyError, msgspec.DecodeError) as error:
        if is_listed:
            raise UsageError(f"{_JOBS} is not grand-challenge's list of jobs: {error}.") from None
        return None
    return jobs if jobs or is_listed else None


def _is_list_of_jobs(socket: _Socket) -> bool:
    return socket.relative_path == _JOBS or socket.slug == "predictions-json-file"


def outputs_of_jobs(source: Source, reference: Roster, naming: Naming, scratch: Path) -> Source:
    """Each map under the name of its case, and the diagnoses as one table. Any other source stays as it is.

    Only listed files are taken, so no path leads out. Raises `UsageError` for what the organiser must mend.
    """
    if (jobs := _jobs_in(source)) is None:
        return source
    files: dict[str, dict[str, Entry]] = {}
    for entry in source.entries:
        job, is_output, path = entry.path.partition("/output/")
        if is_output:
            files.setdefault(job, {})[path] = entry
    renamed, diagnoses = Source(parts=[source]), []
    for listed in jobs:
        outputs = files.get(listed.pk, {})
        if not (images := [value for value in listed.inputs if value.image]):
            raise UsageError(f"In {_JOBS}, the job {listed.pk} has no input image to name its case.")
        for path, entry in outputs.items():
            if ending := volume_extension(path):
                folder = posixpath.dirname(path)
                slugs = (value.place.slug for value in listed.outputs if value.place.relative_path == folder)
                stem = _case_of(_words(folder, *slugs), images, reference, naming)
                renamed.entries.append(replace(entry, path=posixpath.join(folder, stem + ending)))
        for value in _diagnoses(listed, outputs, reference):
            diagnoses.append((_named(images[0], reference, naming).spelling, value))
    if diagnoses:
        renamed.entries.append(_as_table(diagnoses, scratch / "diagnosis.csv"))
    return renamed


def _words(*texts: str) -> set[str]:
    """The words of the texts in lower case, with `ed` for diastole and `es` for systole."""
    text = re.sub(r"(end)?systol\w*", " es ", " ".join(texts).lower())
    return set(re.findall("[a-z0-9]+", re.sub(r"(end)?diastol\w*", " ed ", text)))


def _phase_in(words: set[str]) -> str | None:
    phases = [phase for phase in PHASES if phase.lower() in words]
    return phases[0] if len(phases) == 1 else None


def _case_of(output: set[str], images: Sequence[_Value], reference: Roster, naming: Naming) -> str:
    """The stem of an output's file.

    It belongs to the input whose socket has most words in common with its own.
    """
    phase = _phase_in(output)
    merits = [
        (phase is not None and _phase_in(image.words) == phase, len(output & image.words)) for image in images
    ]
    stems = set()
    for image in (image for image, merit in zip(images, merits, strict=True) if merit == max(merits)):
        name = _named(image, reference, naming)
        if naming.pattern:
            stems.add(stem_of(name.path))
            continue
        when = phase or (name.phase if name.phase in PHASES else _phase_in(image.words) or name.phase)
        has_phase = when is not None and reference.phases == PHASES
        stems.add(f"{name.spelling}_{'frame' * isinstance(when, int)}{when}" if has_phase else name.spelling)
    if len(stems) > 1:
        raise UsageError(
            f"In {_JOBS}, an output could belong to any of {first_few(sorted(stems))}. "
            "Name the phase or the view in the sockets of both the inputs and the outputs."
        )
    return stems.pop()


def _named(value: _Value, reference: Roster, naming: Naming) -> Name:
    """An image's case: the longest part of its name that names a patient, with a phase if possible."""
    assert value.image
    stem = stem_of(posixpath.basename(value.image.name))
    if naming.pattern:
        names = parse_names([f"{stem}.mha"], naming)[0]
    else:
        starts = [0, *(separator.end() for separator in re.finditer(r"[_\- .]", stem))]
        ends = [*(start - 1 for start in starts[1:]), len(stem)]
        parts = [stem[start:end] for start, end in itertools.product(starts, ends) if start < end]
        names = [parse_name(f"{part}.mha") for part in sorted(parts, key=len)[::-1]]
        names.sort(key=lambda name: name.phase is None)
    for name in names:
        is_stray_number = name.spelling.isdigit() and name.scan not in reference.patients
        if reference.patients.find(name.spelling) and not is_stray_number:
            return name
    raise UsageError(
        f"In {_JOBS}, the input image {value.image.name} names no patient of the reference, such as "
        f"{next(iter(reference.patients.values()))}. Rename the archive's images, or pass --name-pattern."
    )


def _diagnoses(job: _Job, files: dict[str, Entry], reference: Roster) -> Iterator[Any]:
    """What the outputs call a diagnosis, or else a value that is one of the reference's classes."""
    classes = {patient.group.casefold() for patient in reference.patients.values()} - {""}
    answers = [
        output.value
        for output in job.outputs
        if output.value is not None
        and (_DIAGNOSIS.search(" ".join(output.words)) or str(_plain(output.value)).casefold() in classes)
    ]
    yield from map(_plain, answers)
    for path, entry in files.items():
        if not answers and _DIAGNOSIS.search(path) and path.lower().endswith(".json"):
            try:
                yield _plain(_decoded(entry))
            except msgspec.DecodeError:
                yield "unreadable"


def _plain(value: Any) -> Any:
    """A class, or a probability per class, out of an object that wraps it."""
    if not isinstance(value, dict) or _are_probabilities(value):
        return value
    named = [item for key, item in value.items() if re.search("(?i)diagnos|class|label|predict", key)]
    return _plain((named or list(value.values()) or [""])[0])


def _are_probabilities(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else ()
    return len(items) > 1 and all(isinstance(item, int | float) for item in items)


def _as_table(diagnoses: Sequence[tuple[str, Any]], path: Path) -> Entry:
    """Writes the diagnoses as a CSV file. A patient's jobs that agree give one line."""
    rows = []
    for patient, value in diagnoses:
        shares = {f"p_{name}": share for name, share in value.items()} if _are_probabilities(value) else {}
        rows.append({"patient": patient} | (shares or {"prediction": str(value)}))
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, unique(column for row in rows for column in row))
        writer.writeheader()
        writer.writerows({str(sorted(row.items())): row for row in rows}.values())
    return file_entry(path)
