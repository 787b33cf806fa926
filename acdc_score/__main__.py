"""The entry point: sets the process up, and ends it with a word if it is interrupted."""

import gc
import io
import os
import sys

from acdc_score.model.threads import ONE_THREAD_EACH

_INTERRUPTED = 130  # the status that shells and typer give to Ctrl-C


def main() -> None:
    os.environ.update(ONE_THREAD_EACH)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Tables are many small objects without cycles, which the collector would go over again and again.
    gc.set_threshold(200_000)
    try:
        from acdc_score.cli.main import run

        run(sys.argv[1:])
    except (KeyboardInterrupt, SystemExit) as end:
        if isinstance(end, SystemExit) and end.code != _INTERRUPTED:
            raise
        print("Interrupted. Nothing was left half written.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
    finally:
        gc.freeze()  # spares a last collection at exit


if __name__ == "__main__":
    main()
