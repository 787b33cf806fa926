"""Single files and packed runs. Each appears whole under its name, or not at all."""

import io
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from acdc_score.errors import ResultsError
from acdc_score.formats.sources import is_zip
from acdc_score.store.replacing import write_durably


def write_file(path: Path, data: bytes) -> None:
    """Writes a file whole or not at all."""
    with _staged(path) as staged:
        write_durably({staged: data})


def write_packed(out: Path, files: Mapping[str, bytes]) -> None:
    """Writes files to a zip if the name ends so, and else to a folder that is new or empty."""
    if is_zip(out):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in files.items():
                member = zipfile.ZipInfo(name)
                member.external_attr = 0o100644 << 16
                archive.writestr(member, data)
        write_file(out, buffer.getvalue())
        return
    with _staged(out) as staged:
        staged.mkdir()
        for name, data in files.items():
            (staged / name).write_bytes(data)
        if out.is_dir():
            out.resolve().rmdir()


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    """A hidden sibling, which takes the path's place if all goes well."""
    target = Path(os.path.realpath(path))
    staged = target.parent / f".acdc-{os.urandom(6).hex()}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield staged
        staged.replace(target)
    except OSError as error:
        raise ResultsError(f"{path} cannot be written: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(staged, ignore_errors=True)
        with suppress(OSError):
            staged.unlink()
