"""The entry point: sets the process up, and ends it with a word if it is interrupted."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from acdc_score.parallel import ctrl_c_presses, keep_to_one_thread

_INTERRUPTED = 130  # the status that shells and typer give to Ctrl-C


def _prepare_streams() -> None:
    # Python gives None for a stream that was closed, as by `2>&-`. Its stand-in stays open until the end.
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe would get the local code page on Windows.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _watch_for_ctrl_c() -> None:
    def note(number: int, _frame: object) -> None:
        ctrl_c_presses.append(number)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, note)


def _end_at_once(status: int) -> None:
    """Python would go on to take all modules apart, which adds a twentieth to the time of a run."""
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def main() -> None:
    keep_to_one_thread()
    _prepare_streams()
    _watch_for_ctrl_c()
    # Tables are many small objects without cycles, which the collector would go over again and again.
    gc.set_threshold(1_000_000)
    try:
        from acdc_score.cli.main import run

        run(sys.argv[1:])
    except BaseException as ending:
        if not ctrl_c_presses:
            if isinstance(ending, SystemExit) and isinstance(ending.code, int):
                _end_at_once(ending.code)
            raise
        print("Interrupted. Nothing was left half written.", file=sys.stderr)
        # After a Ctrl-C inside `exec`, as in making a dataclass, Python ends by the signal without this.
        exec("")
        sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    main()
