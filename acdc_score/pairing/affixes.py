"""A run's names that differ from the reference's only by something constant."""

import itertools
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from acdc_score.core.keys import Patient, patient_key
from acdc_score.formats.readers import volume_extension
from acdc_score.pairing.names import Kind, Name, numbered_patient, parse_name, stem_and_slice

_BOUNDARY = re.compile(r"(?<=[_\- .])|(?=[_\- .])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])")
_MOST_CUTS = 8


def _prefixes(texts: Collection[str]) -> list[int]:
    """The lengths of those that all share and that end with a word, the shortest first."""
    shared = len(os.path.commonprefix([text.casefold() for text in texts]))  # noqa: RUF071 - these are no paths
    ends = [{found.start() for found in _BOUNDARY.finditer(text[: shared + 1])} for text in texts]
    return [0, *sorted(end for end in set.intersection(*ends) if 0 < end <= shared)][:_MOST_CUTS]


def _suffixes(texts: Collection[str]) -> list[int]:
    return _prefixes([text[::-1] for text in texts])


def _cut(text: str, before: int, after: int) -> str:
    return text[before : len(text) - after].casefold()


def match_patients(own: Collection[str], known: Mapping[str, Patient]) -> dict[str, Patient] | None:
    """The patient for each spelling, if all have one of their own. At each end, only one side may have more.

    So `001` is `patient001`, but `test_001` is not `train_001`, and `1` may be a place in a list.
    """
    names = [patient.name for patient in known.values()]
    if not (own and names):
        return None
    starts = [(cut, 0) for cut in _prefixes(own)] + [(0, cut) for cut in _prefixes(names)[1:]]
    ends = [(cut, 0) for cut in _suffixes(own)] + [(0, cut) for cut in _suffixes(names)[1:]]
    for (own_start, start), (own_end, end) in itertools.product(starts, ends):
        cores = {patient_key(_cut(patient.name, start, end)): patient for patient in known.values()}
        found = {text: patient_key(_cut(text, own_start, own_end)) for text in own}
        is_one_to_one = len(cores) == len(known) and len(set(found.values())) == len(
            set(map(patient_key, own))
        )
        if is_one_to_one and all(core in cores and re.search(r"\d|\w{3}", core) for core in found.values()):
            return {text: cores[core] for text, core in found.items()}
    return None


def renamed(paths: Sequence[str], known: Mapping[str, Patient], has_phases: bool) -> list[Name] | None:
    """The names that these volumes would have without what they all add or lack.

    None if that pairs not all.
    """
    stems = {path: stem_and_slice(path) for path in paths}
    for after in _suffixes([stem for stem, _ in stems.values()]) if paths else ():
        names = [
            parse_name(stem[: len(stem) - after] + ".nii")._replace(path=path, kind=Kind.BARE, slice=number)
            for path, (stem, number) in stems.items()
        ]
        is_complete = not has_phases or after == 0 or all(name.phase is not None for name in names)
        if is_complete and (patients := match_patients({name.spelling for name in names}, known)):
            return [name._replace(spelling=patients[name.spelling].name) for name in names]
    return None


def on_affixes(run: str, own: str, known: str) -> str:
    return (
        f"{run}: its names differ from the reference's by a constant part, so {own} was paired with "
        f"{known}, and the others likewise."
    )


def likely_patterns(path: str, known: Mapping[str, Patient]) -> Iterator[str]:
    """For --name-pattern, from one of the run's paths: its text, with groups where it names a case."""
    text = path[: len(path) - len(volume_extension(path))]
    edges = sorted(
        {0, len(text), *(found.start() for found in re.finditer(f"{_BOUNDARY.pattern}|(?<=/)|(?=/)", text))}
    )
    for start, end in itertools.combinations(edges[-4 * _MOST_CUTS :], 2):
        if patient_key(word := text[start:end]) in known or numbered_patient(word) in known:
            before, after = text[:start].rpartition("/")[2], text[end:]
            group = (
                r"\d+" if word.isdigit() else _general(word) if re.fullmatch(r"\D*\d+", word) else "[^/]+?"
            )
            pattern = f"{_general(before)}(?P<patient>{group}){_general(after)}"
            yield re.sub(r"(?i)(?<![a-z])(e[ds]|frame\\d\+)(?![a-z])", _phase_group, pattern, count=1)


def _general(text: str) -> str:
    return re.sub(r"\d+", r"\\d+", re.escape(text).replace(r"\-", "-"))


def _phase_group(found: re.Match[str]) -> str:
    return r"frame(?P<phase>\d+)" if len(found[0]) > 2 else "(?P<phase>ED|ES)"
