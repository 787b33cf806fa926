"""A run's names that differ from the reference's only by something constant."""

import itertools
import os
import re
from collections.abc import Collection, Iterator, Sequence

from acdc_score.core.findings import Note
from acdc_score.core.patients import Patient, Patients, subject_key
from acdc_score.formats.readers import volume_extension
from acdc_score.pairing.names import Kind, Name, numbered_patient, parse_name, stem_and_slice
from acdc_score.structs import replace

_BOUNDARY = re.compile(r"(?<=[_\- .])|(?=[_\- .])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])")
_MOST_CUTS = 8


def _prefixes(texts: Collection[str]) -> list[int]:
    """The lengths of the beginnings that all texts share and that end with a word, the shortest first."""
    shared = len(os.path.commonprefix([text.casefold() for text in texts]))  # noqa: RUF071 - these are no paths
    ends = [{match.start() for match in _BOUNDARY.finditer(text[: shared + 1])} for text in texts]
    return [0, *sorted(end for end in set.intersection(*ends) if 0 < end <= shared)][:_MOST_CUTS]


def _suffixes(texts: Collection[str]) -> list[int]:
    return _prefixes([text[::-1] for text in texts])


def _cut(text: str, before: int, after: int) -> str:
    return text[before : len(text) - after].casefold()


def match_patients(spellings: Collection[str], known: Patients) -> dict[str, Patient] | None:
    """The patient for each spelling, if all have one of their own. At each end, only one side may have more.

    So `001` is `patient001`, but `test_001` is not `train_001`, and `1` may be a place in a list.
    """
    names = list(map(str, known.values()))
    if not (spellings and names):
        return None
    starts = [(cut, 0) for cut in _prefixes(spellings)] + [(0, cut) for cut in _prefixes(names)[1:]]
    ends = [(cut, 0) for cut in _suffixes(spellings)] + [(0, cut) for cut in _suffixes(names)[1:]]
    n_distinct = len(set(map(subject_key, spellings)))
    for (run_start, start), (run_end, end) in itertools.product(starts, ends):
        by_core = {subject_key(_cut(str(patient), start, end)): patient for patient in known.values()}
        cores = {text: subject_key(_cut(text, run_start, run_end)) for text in spellings}
        is_one_to_one = len(by_core) == len(known) and len(set(cores.values())) == n_distinct
        if is_one_to_one and all(core in by_core and re.search(r"\d|\w{3}", core) for core in cores.values()):
            return {text: by_core[core] for text, core in cores.items()}
    return None


def renamed(paths: Sequence[str], known: Patients, has_phases: bool) -> list[Name] | None:
    """The names that these volumes would have without what they all add or lack, if all then match."""
    stems = {path: stem_and_slice(path) for path in paths}
    for after in _suffixes([stem for stem, _ in stems.values()]) if paths else ():
        names = [
            replace(parse_name(stem[: len(stem) - after] + ".nii"), path=path, kind=Kind.BARE, slice=number)
            for path, (stem, number) in stems.items()
        ]
        is_complete = not has_phases or after == 0 or all(name.phase is not None for name in names)
        if is_complete and (patients := match_patients({name.spelling for name in names}, known)):
            return [replace(name, patient=patients[name.spelling]) for name in names]
    return None


def on_affixes(run: str, spelling: str, patient: Patient) -> Note:
    """The note that a run's names were matched in this way, with one example."""
    template = (
        "{run}: its names differ from the reference's by a constant part, so {spelling} was paired with "
        "{patient}, and the others likewise."
    )
    return Note(template, run=run, spelling=spelling, patient=str(patient))


def likely_patterns(path: str, known: Patients) -> Iterator[str]:
    """For --name-pattern, from one of the run's paths: its text, with groups where it names a case."""
    text = path[: len(path) - len(volume_extension(path))]
    boundaries = re.finditer(f"{_BOUNDARY.pattern}|(?<=/)|(?=/)", text)
    edges = sorted({0, len(text), *(boundary.start() for boundary in boundaries)})
    for start, end in itertools.combinations(edges[-4 * _MOST_CUTS :], 2):
        if {subject_key(word := text[start:end]), numbered_patient(word)} & known.by_spelling.keys():
            before, after = text[:start].rpartition("/")[2], text[end:]
            group = _general(word) if re.fullmatch(r"\D*\d+", word) else "[^/]+?"
            pattern = f"{_general(before)}(?P<patient>{group}){_general(after)}"
            yield re.sub(r"(?i)(?<![a-z])(e[ds]|frame\\d\+)(?![a-z])", _phase_group, pattern, count=1)


def _general(text: str) -> str:
    return re.sub(r"\d+", r"\\d+", re.escape(text).replace(r"\-", "-"))


def _phase_group(match: re.Match[str]) -> str:
    return r"frame(?P<phase>\d+)" if len(match[0]) > 2 else "(?P<phase>ED|ES)"
