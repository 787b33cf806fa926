"""Where studies are examined: in this machine's processes or on an executor, afresh or from kept work."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from acdc_score.pairing.planning import StudyTask
from acdc_score.parallel import Answer, Progress, Task, process_count, run_tasks
from acdc_score.pipeline.compacting import compacted
from acdc_score.pipeline.examining import Examiner, Handlings, StudyResult
from acdc_score.pipeline.reusing import Reused, ReusingExaminer, slot_of
from acdc_score.store.kept_work import KeptWork

if TYPE_CHECKING:
    from concurrent.futures import Executor

_COST_OF_A_SERIES, _COST_OF_A_CYCLE = 10, 25  # beside that of a case, in plain cases
_LEAST_TO_COMPACT = 1000  # subjects. For fewer, the time that it takes counts more than the memory


class _Computed(Sequence[Any]):
    """Items that are made only when they are asked for, one by one."""

    def __init__(self, length: int, item_at: Callable[[int], Any]) -> None:
        self._length, self._item_at = length, item_at

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, at: Any) -> Any:
        chosen = range(self._length)[at]
        return list(map(self._item_at, chosen)) if isinstance(chosen, range) else self._item_at(chosen)


class Workplace(NamedTuple):
    """Nothing in it changes a result."""

    jobs: int | None = None  # the most processes on this machine
    progress: Progress | None = None
    executor: "Executor | None" = None
    kept: KeptWork | None = None
    tell: Callable[[str], object] = str  # what the user should know at once

    @contextmanager
    def on_cluster(self, scheduler: str | None) -> Iterator["Workplace"]:
        """With the executor of a Dask scheduler, if one is named."""
        if scheduler is None:
            yield self
            return
        from acdc_score.pipeline.executors import dask_executor  # which a plain run does without

        with dask_executor(scheduler, self.tell) as executor:
            yield self._replace(executor=executor)

    def examine(
        self, examiner: Examiner, work: Sequence[tuple[StudyTask, Handlings]]
    ) -> list[Mapping[str, StudyResult]]:
        """For each task, the result of each run that its handlings name."""
        cost = sum(_cost_of(task, examiner.cost) * max(len(handlings) - 1, 1) for task, handlings in work)
        results: list[Mapping[str, StudyResult]] = [{}] * len(work)

        def receive(at: int, by_run: Mapping[str, StudyResult]) -> None:
            is_large = len(work) >= _LEAST_TO_COMPACT
            results[at] = {run: compacted(by_run[run], work[at][0]) for run in by_run} if is_large else by_run

        if (kept := self.kept) is None:
            self._run(examiner, work, cost, receive)
            return results

        def keep(at: int, answer: Reused) -> None:
            task = work[at][0]
            receive(at, answer.results)
            kept.add(slot_of(task), answer.new_records, answer.reused_keys.values())
            for run in filter(None, answer.results):
                kept.count((run, task.subject), is_reused=run in answer.reused_keys)

        with_records = _Computed(len(work), lambda at: (*work[at], kept.records_in(slot_of(work[at][0]))))
        self._run(ReusingExaminer(examiner), with_records, cost, keep)
        return results

    def _run(
        self,
        work: Callable[[Task], Answer],
        tasks: Sequence[Task],
        cost: float,
        receive: Callable[[int, Any], None],
    ) -> None:
        if self.executor is None:
            run_tasks(work, tasks, process_count(self.jobs, int(cost)), self.progress, receive)
        else:
            from acdc_score.pipeline.executors import run_on

            run_on(self.executor, work, tasks, self.progress, receive)


def _cost_of(task: StudyTask, cost_of_a_case: float) -> float:
    """Of one run's study, in plain cases."""
    n_cases = sum(len(expected.cases) for expected in task.expected.values())
    return n_cases * (
        cost_of_a_case + (_COST_OF_A_CYCLE if task.groups else _COST_OF_A_SERIES * task.has_series)
    )
