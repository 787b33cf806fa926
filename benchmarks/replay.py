"""The command on a huge cohort of equal cines, of which only the first is examined.

Every other subject gets a fresh copy of that result, as if a worker had sent it.
All else is the real command. Usage: python benchmarks/replay.py measure COHORT ...
"""

import atexit
import pickle
import time
from pathlib import Path

from acdc_score.__main__ import main
from acdc_score.parallel import keep_to_one_thread


def replay_the_first_study() -> None:
    from acdc_score.pipeline.examining import Examiner

    examine, first = Examiner.__call__, []

    def replayed(self: Examiner, work: tuple, done: tuple = ()) -> dict:
        subject = work[0].subject.encode()  # all have one length
        if not first:
            first.extend((subject, pickle.dumps(examine(self, work, done))))
        return pickle.loads(first[1].replace(first[0], subject))

    Examiner.__call__ = replayed


def print_peak_kib_and_cpu_s() -> None:
    print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0], time.process_time())


if __name__ == "__main__":
    atexit.register(print_peak_kib_and_cpu_s)
    keep_to_one_thread()
    replay_the_first_study()
    main()
