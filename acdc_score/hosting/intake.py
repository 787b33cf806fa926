"""Finds a participant's files, however they were zipped."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.text import encodable
from acdc_score.formats import sources
from acdc_score.formats.bounded import refusing_damage
from acdc_score.formats.dicom_kinds import dicom_among
from acdc_score.formats.readers import volume_extension
from acdc_score.formats.sources import Entry, Source

_MOST_NESTING, _MOST_ARCHIVES = 3, 10_000


def find_submission(root: Path, scratch: Path) -> Source:
    """Lists a submission's files. Archives inside archives are unpacked into `scratch`."""
    if link := next(_links_leading_out(root), None):
        seen = "It is a link to something outside the submission"
        return Source(problems=[(link, Problem("unreadable-file", seen, "Send the file itself."))])
    source = sources.list_source(root)
    for _ in range(_MOST_NESTING):
        if any(map(volume_extension, source.paths)) or dicom_among(source.entries):
            break
        _open_archives(source, scratch)
    return source


def _links_leading_out(root: Path) -> Iterator[str]:
    """The symbolic links that lead out of the submission, and so could lead to the reference."""
    for folder, subfolders, files in os.walk(root):
        for path in (Path(folder, name) for name in sorted((*subfolders, *files))):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root.resolve()):
                yield encodable(path.relative_to(root).as_posix())


def _open_archives(source: Source, scratch: Path) -> None:
    endings = (".zip", *sources.TAR_ENDINGS)
    archives = [entry for entry in source.entries if entry.path.lower().endswith(endings)][:_MOST_ARCHIVES]
    source.entries = [entry for entry in source.entries if entry not in archives]
    for archive in archives:
        try:
            inner = sources.list_source(_on_disk(archive, scratch))
            if len(source.entries) + len(inner.entries) > sources.MOST_ZIP_ENTRIES:
                raise Refusal(
                    "too-large", "The archives hold over {n:,} files in all", n=sources.MOST_ZIP_ENTRIES
                )
        except Refusal as refusal:
            source.problems.append((archive.path, refusal.problem))
            return
        source.entries += inner.entries
        source.problems += [(archive.path, problem) for _, problem in inner.problems]
        source.parts.append(inner)


def _on_disk(archive: Entry, scratch: Path) -> Path:
    if archive.member is None:
        return Path(archive.on_disk)
    copies = list(scratch.iterdir())
    if archive.member.file_size + sum(copy.stat().st_size for copy in copies) > sources.MOST_FILE_BYTES:
        seen = "The archives inside the archive are past the limit of 1.1 GiB"
        raise Refusal("too-large", seen, "Zip it only once.")
    copy = scratch / f"{len(copies)}{'.zip' if archive.path.lower().endswith('.zip') else '.tar'}"
    with refusing_damage(), archive.open() as stream, copy.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return copy
