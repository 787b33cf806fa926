"""What runs are called: by their own name, or by as much of their path as tells them apart."""

from collections import Counter
from collections.abc import Sequence

from acdc_score.errors import UsageError


def distinct_names(paths: Sequence[Sequence[str]]) -> list[str]:
    """Each path is given as its parts. A name that was set outright has one part, and so never grows."""
    depths = [1] * len(paths)
    while True:
        names = ["/".join(parts[-depth:]) for parts, depth in zip(paths, depths, strict=True)]
        counts = Counter(names)
        clashing = [at for at, name in enumerate(names) if counts[name] > 1]
        if not clashing:
            return names
        growing = [at for at in clashing if depths[at] < len(paths[at])]
        if not growing:
            name = paths[clashing[0]][-1]
            raise UsageError(f"Two runs would be named {name!r}. Pass each once, or name them as NAME=PATH.")
        for at in growing:
            depths[at] += 1
