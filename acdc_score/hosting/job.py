"""`host`: the scoring program of a challenge. All that it writes outside the private folder is public."""

import itertools
import json
import math
import os
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.codes import ERROR
from acdc_score.core.findings import Finding
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.text import count_of, encodable, first_few
from acdc_score.errors import AcdcScoreError, UsageError
from acdc_score.hosting.algorithm_jobs import outputs_of_jobs
from acdc_score.hosting.intake import find_submission
from acdc_score.hosting.judging import Judgement, judge
from acdc_score.hosting.platforms import Platform
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import Given, existing, require_label_maps, run_name_of
from acdc_score.pairing.names import Naming
from acdc_score.pairing.planning import plan_tasks
from acdc_score.pairing.reference import open_reference, suggesting_a_dataset
from acdc_score.report.exhibits import Exhibit, Section, headed, texts
from acdc_score.report.findings import by_cause, case_of, grouped, how_many
from acdc_score.report.flat import Figure
from acdc_score.report.render.html import to_html
from acdc_score.report.wording import number
from acdc_score.store.outputs import write_file
from acdc_score.store.results import save_results

CAUSE_FILE = "error.txt"
_MOST_PLACES = 10
_CONSEQUENCES = ("no-cases", "missing-case")  # most often of another error, which is then told first


class Folders(NamedTuple):
    """Where a platform puts the submission and the reference, and where public and private results go."""

    input: Path
    reference: Path
    out: Path
    private: Path | None


class OrganiserFault(AcdcScoreError):
    """A failure on the organiser's side. Its message is public, and its `cause` is not."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            "Scoring failed on the organiser's side. The submission is not at fault: please tell "
            "the organiser."
        )
        self.cause = cause


def host_submission(
    platform: Platform, folders: Folders, parse: Callable[[], Options], shows_clinical: bool
) -> Judgement:
    """Scores one submission, and writes what the platform reads and publishes."""
    if folders.private and _lies_in(folders.private, folders.out):
        raise UsageError("--private may not lie inside the public folder. Nothing was scored.")
    try:
        # What an earlier submission left must not pass for this one's.
        for name in filter(None, (platform.scores_file, platform.page_file)):
            (folders.out / name).unlink(missing_ok=True)
        return _score(platform, folders, parse(), shows_clinical)
    except Exception as error:
        cause = f"{error}\n" if isinstance(error, AcdcScoreError) else traceback.format_exc()
        with suppress(AcdcScoreError):
            if folders.private:
                write_file(folders.private / CAUSE_FILE, encodable(cause).encode())
        raise OrganiserFault(cause) from None


def _lies_in(inner: Path, outer: Path) -> bool:
    return Path(os.path.realpath(inner)).is_relative_to(os.path.realpath(outer))


def _score(platform: Platform, folders: Folders, options: Options, shows_clinical: bool) -> Judgement:
    for role, folder in (("submission", folders.input), ("public folder", folders.out)):
        if _lies_in(existing(folders.reference), folder):
            raise UsageError(f"The reference lies inside the {role}, {folder}.")
    # A platform gives every submission the same folder, so there the private one names the run.
    named = folders.private if folders.private and str(folders.input) == platform.input else folders.input
    last_part = Given(None, named).parts[-1]
    name = (run_name_of(last_part) if named.is_file() else last_part) or "submission"
    with tempfile.TemporaryDirectory() as scratch:
        source = find_submission(existing(folders.input), Path(scratch))
        with suggesting_a_dataset(folders.reference, options.reading):
            reference = open_reference(folders.reference, options, needs_labels=True)
            if platform.lists_jobs:
                naming = Naming(options.cases.name_pattern, options.reading.dataset.names)
                source = outputs_of_jobs(source, reference, naming, Path(scratch))
            require_label_maps({name: source}, "host")
            plan = plan_tasks({name: source}, reference, options)
        judgement = judge(plan, folders.reference, options, shows_clinical)
    if folders.private:
        for subfolder, outcome in judgement.private.items():
            save_results(outcome.files, folders.private / subfolder)
        (folders.private / CAUSE_FILE).unlink(missing_ok=True)
    if platform.page_file:
        page = to_html(_page_of(judgement), "Your submission")
        write_file(folders.out / platform.page_file, page.encode())
    if judgement.ok:
        most = platform.most_key_letters or math.inf
        scores = {figure.key: figure.value for figure in judgement.figures if len(figure.key) <= most}
        content = {platform.scores_key: scores} if platform.scores_key else scores
        write_file(folders.out / platform.scores_file, (json.dumps(content, indent=1) + "\n").encode())
    return judgement


def what_to_fix(findings: list[Finding]) -> str:
    """The first problem to fix, in one line, which may be all that a participant sees."""
    groups = grouped(findings, names_runs=False)
    first = min(groups, key=lambda group: (group.severity, group.code in _CONSEQUENCES))
    counted = [finding for finding in findings if finding.severity == ERROR or first.severity != ERROR]
    more = len(counted) - len(by_cause([finding for finding in findings if finding.code == first.code])[0])
    rest = f" ({count_of(more, 'more problem')} to fix.)" if more else ""
    return f"No scores: {first.code}: {first.examples[0]} {first.advice}".rstrip() + rest


def public_exhibits_of(judgement: Judgement) -> Iterator[Exhibit]:
    """What a participant sees of a submission, apart from the findings."""
    if judgement.ok:
        yield Exhibit("What counts, and what to mend", sentences=judgement.sentences)
    yield from itertools.starmap(_table, group_by(judgement.figures, attrgetter("table")).items())


def _page_of(judgement: Judgement) -> Iterator[Exhibit]:
    yield from public_exhibits_of(judgement)
    if not judgement.ok:
        yield Exhibit("No scores", sentences=["A submission is scored only when it has no error."])
    by_title = group_by(judgement.findings, lambda finding: f"{finding.severity} {finding.code}")
    for title, findings in by_title.items():
        yield Exhibit(title, sentences=list(map(_line, by_cause(findings))))


def _line(alike: list[Finding]) -> str:
    """Findings of one cause in a line. It names many places, as a participant has no findings.csv."""
    places = first_few((finding.file or case_of(finding) for finding in alike), _MOST_PLACES)
    if alike[1:]:
        return f"{how_many(alike, False)}: {places}. The first: {alike[0].problem}"
    return f"{places}: {alike[0].problem}" if places else str(alike[0].problem)


def _table(title: str, figures: Sequence[Figure]) -> Exhibit:
    """A row per mean or measure, and a column per metric or statistic."""
    cells = {}
    for figure in figures:
        decimals = max(figure.decimals, 0) if figure.scale == 1 else 0
        cells[figure.row, figure.column] = number(figure.value * figure.scale, decimals)
    rows, columns = unique(row for row, _ in cells), unique(column for _, column in cells)
    body = [texts(row, *(cells.get((row, column), "-") for column in columns)) for row in rows]
    return Exhibit(title, headed("", *columns), [Section(body)])
