"""Answers that follow from values alone, and that the kept work holds under a digest of those values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from types import FunctionType
from typing import Any

import numpy as np

from acdc_score.parallel import Answer, Task
from acdc_score.store.fingerprints import digest_of, this_build
from acdc_score.store.kept_work import SLOT_LETTERS, KeptWork
from acdc_score.store.plain_values import NO_PLAIN_FORM, flattened, packed, unpacked


def kept_or_new(
    kept: KeptWork, settings: Any, tasks: Sequence[Task], answers_to: Callable[[list[Task]], list[Answer]]
) -> list[Answer]:
    """The answer to each task. Only those that are not kept go to `answers_to`."""
    try:
        # NumPy may change its random numbers and its last digits from one version to the next.
        start = this_build(), np.__version__, settings
        by_name = {FunctionType: attrgetter("__qualname__")}
        keys = [digest_of(flattened((start, task), more_types=by_name)) for task in tasks]
    except NO_PLAIN_FORM:
        return answers_to(list(tasks))
    answers = {key: unpacked(kept.records_in(key[:SLOT_LETTERS]).get(key, b"")) for key in keys}
    lacking = {key: task for key, task in zip(keys, tasks, strict=True) if answers[key] is None}
    answers |= zip(lacking, answers_to(list(lacking.values())), strict=True)
    for key, answer in answers.items():
        with suppress(*NO_PLAIN_FORM):
            kept.add(key[:SLOT_LETTERS], {key: packed(answer)} if key in lacking else {}, [key])
    return [answers[key] for key in keys]
