"""`index`: a reference's cases and headers in one small file."""

import os
from operator import attrgetter
from pathlib import Path

from acdc_score import pipeline
from acdc_score.core.keys import REFERENCE
from acdc_score.core.patients import views_of
from acdc_score.core.views import VIEWS
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike
from acdc_score.pairing.index import Index, index_bytes, is_index, is_replaceable
from acdc_score.pipeline.examining import Examiner, nothing
from acdc_score.pipeline.workplace import Workplace
from acdc_score.store.outputs import write_file
from acdc_score.structs import replace


def write_index(reference: PathLike, out: Path, options: Options) -> Index:
    """Whole files are read: only a checksum shows that a header is sound, and `score` must take them too."""
    if not is_index(out):
        raise UsageError(f"An index is a file whose name ends in .json; got {out}.")
    if os.path.lexists(out) and not is_replaceable(out):
        raise UsageError(
            f"{out} exists and is no index, so it is not overwritten. Remove it, or choose another name."
        )
    plan = pipeline.discover({}, reference, options)
    plan = replace(plan, tasks=[replace(task, needs_frames=True) for task in plan.tasks])
    resolution = pipeline.examine(
        plan, Examiner(plan.reading, nothing, describe=attrgetter("header")), Workplace()
    )
    index = Index({}, tuple(view for view in views_of(plan.roster.scans) if view not in VIEWS))
    for key, header in resolution.products_of(REFERENCE).items():
        index.headers.setdefault(resolution.patients[key.scan], {})[key.phase] = header
    write_file(out, index_bytes(index))
    return index
