"""Answers that follow from values alone, and that the kept work holds under a digest of those values."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from types import FunctionType
from typing import Any

import numpy as np

from acdc_score.parallel import Answer, Task
from acdc_score.store.fingerprints import digest_of, this_build
from acdc_score.store.kept_work import SLOT_LETTERS, KeptWork
from acdc_score.store.plain_values import NO_PLAIN_FORM, flattened, packed, unpacked

_BY_NAME = {FunctionType: attrgetter("__qualname__")}


def kept_or_new(
    kept: KeptWork, settings: Any, tasks: Sequence[Task], answers_to: Callable[[list[Task]], list[Answer]]
) -> list[Answer]:
    """The answer to each task. Only those that are not kept go to `answers_to`."""

    def key_of(task: Task, met: dict[str, str]) -> str:
        # NumPy may change its random numbers and its last digits from one version to the next.
        return digest_of(this_build(), np.__version__, flattened((settings, task), met.setdefault, _BY_NAME))

    texts = [dict[str, str]() for _ in tasks]
    try:
        keys = list(map(key_of, tasks, texts))
    except NO_PLAIN_FORM:
        return answers_to(list(tasks))
    known = dict(zip(keys, map(list, texts), strict=True))
    answers = {key: unpacked(kept.records_in(key[:SLOT_LETTERS]).get(key, b""), known[key]) for key in keys}
    lacking = {key: task for key, task in zip(keys, tasks, strict=True) if answers[key] is None}
    answers |= zip(lacking, answers_to(list(lacking.values())), strict=True)
    for key, answer in answers.items():
        kept.add(key[:SLOT_LETTERS], {key: packed(answer, known[key])} if key in lacking else {}, [key])
    return [answers[key] for key in keys]
