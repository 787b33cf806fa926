"""Standard output and standard error: colour and progress on a terminal, plain text in a pipe."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from acdc_score.errors import AcdcScoreError

if TYPE_CHECKING:
    from acdc_score.report.render.console import Line


def width() -> int:
    return max(40, shutil.get_terminal_size().columns)


def write(stream: TextIO, text: str) -> None:
    """Writes text. A closed pipe is no failure: the results are saved, and the exit status still tells."""
    try:
        encoding = getattr(stream, "encoding", None) or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and would complain then.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # On Windows a closed pipe is EINVAL.
        if stream is sys.stdout and not isinstance(error, BrokenPipeError) and error.errno != errno.EINVAL:
            raise AcdcScoreError(f"Standard output cannot be written: {error.strerror}.") from None


def write_lines(stream: TextIO, lines: Iterable["Line"]) -> None:
    if not stream.isatty():
        write(stream, "".join("".join(span.text for span in line) + "\n" for line in lines))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, soft_wrap=True)
    for line in lines:
        console.print(Text.assemble(*line))


def say(stream: TextIO, message: str, style: str = "") -> None:
    from acdc_score.report.render.console import wrapped  # which need not load before the work starts

    for part in message.split("\n"):
        write_lines(stream, wrapped(part, width(), style=style))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("Patients", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
