"""Replaces a folder's results as a whole, and leaves every other file in it alone.

The new files are staged in a hidden folder. Then the old manifest steps aside, the old files follow it, the
new files move in, and the new manifest moves in last. Until that last step `roll_back` restores the old
results, in this process after an error or in the next writer after a kill, and `locate` finds them for a
reader.
"""

import errno
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from acdc_score.store.manifest import FIGURES, MANIFEST, listed_paths, read_manifest

_NEW, _OLD = ".acdc-new", ".acdc-old"
_LOCK, _UNFINISHED = ".acdc-lock", ".manifest"
_MOST_OPEN_FILES = 32


def write_durably(files: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """In order. The data may come in parts. Waiting for the disk after several files takes half the time."""
    with ExitStack() as unsynced:
        for count, (path, data) in enumerate(files.items(), 1):
            stream = unsynced.enter_context(path.open("wb"))
            stream.writelines([data] if isinstance(data, bytes) else data)
            stream.flush()
            unsynced.callback(os.fsync, stream.fileno())
            if count % _MOST_OPEN_FILES == 0:
                unsynced.close()


def replace_files(
    folder: Path,
    old_names: Collection[str],
    files: Mapping[str, bytes | Iterable[bytes]],
    manifest: Iterator[bytes],
) -> None:
    """`manifest` is a generator that starts after the files are written, so it can hold their checksums."""
    new, old = folder / _NEW, folder / _OLD
    try:
        new.mkdir()
        old.mkdir()
        write_durably({_staged(new, name): data for name, data in (*files.items(), (_UNFINISHED, manifest))})
        (new / _UNFINISHED).replace(new / MANIFEST)
        for name in (MANIFEST, *old_names):
            with suppress(FileNotFoundError):
                (folder / name).replace(_staged(old, name))
        for name in (*files, MANIFEST):
            (folder / name).parent.mkdir(exist_ok=True)
            _staged(new, name).replace(folder / name)
    finally:
        # If this fails too, the next writer takes it up.
        with suppress(OSError):
            roll_back(folder)
        if any(name.startswith(f"{FIGURES}/") for name in (*old_names, *files)):
            with suppress(OSError):
                (folder / FIGURES).rmdir()  # only if it is empty


def _staged(hidden: Path, name: str) -> Path:
    """The hidden folders are flat."""
    return hidden / name.replace("/", "%")


def roll_back(folder: Path) -> None:
    """Undoes an unfinished replacement, or tidies up after a finished one. It can itself be interrupted."""
    new, old = folder / _NEW, folder / _OLD
    if (new / MANIFEST).exists():
        for name in listed_paths(read_manifest(new / MANIFEST)):
            if not _staged(new, name).exists():
                with suppress(FileNotFoundError):
                    (folder / name).replace(_staged(new, name))
        for path in sorted(old.glob("*"), key=lambda path: path.name == MANIFEST):
            (restored := folder / path.name.replace("%", "/")).parent.mkdir(exist_ok=True)
            path.replace(restored)
        (new / MANIFEST).unlink()
    for leftover in (old, new):
        if leftover.exists():
            shutil.rmtree(leftover)


def is_interrupted(folder: Path) -> bool:
    return (folder / _NEW / MANIFEST).exists()


def locate(folder: Path, name: str) -> Path:
    """Where a file of the last complete results lies."""
    set_aside = _staged(folder / _OLD, name)
    return set_aside if is_interrupted(folder) and set_aside.exists() else folder / name


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One writer at a time. The system frees the lock of a process that is killed."""
    from filelock import FileLock

    with ExitStack() as held:
        try:
            held.enter_context(FileLock(folder / _LOCK, fallback_to_soft=False))
        except OSError as error:
            # Some cluster file systems have no locks. Readers still notice mixed files by their checksums.
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        try:
            yield
        finally:
            with suppress(OSError):
                (folder / _LOCK).unlink()
