"""The views of a heart, and which of them give its volumes."""

from collections.abc import Collection, Iterable, Sequence

from acdc_score.core.keys import Scan

LONG_AXIS = ("4CH", "A4C", "2CH", "A2C", "3CH", "A3C", "LA", "LAX")  # the one that shows most comes first
PARASTERNAL = ("PLAX", "PSAX")  # of echo. They miss the apex, and so give no volume
PLANES = (*LONG_AXIS, *PARASTERNAL)
VIEWS = ("SA", "SAX", *PLANES)
BIPLANES = (("2CH", "4CH"), ("A2C", "A4C"))
_SAME_VIEW = {"A4C": "4CH", "A2C": "2CH", "A3C": "3CH"}
SEQUENCES = ("C0", "T2", "LGE")  # of MS-CMRSeg, where they play the part of views


def is_view(view: str, typed: str) -> bool:
    """Whether --view names this one. Echo's A4C is MRI's 4CH."""
    return _SAME_VIEW.get(view, view) == _SAME_VIEW.get(typed.upper(), typed.upper())


def views_for_volumes(views: Collection[str]) -> Sequence[str]:
    """Among long-axis views, 2CH and 4CH, or else the best one."""
    pair = next((pair for pair in BIPLANES if set(pair) <= set(views)), None)
    return pair or [view for view in LONG_AXIS if view in views][:1]


def planes_among(scans: Iterable[Scan]) -> list[Scan]:
    """The long-axis scans of one subject that give its volumes.

    A measure that is taken from them stands under the last.
    """
    by_view = {scan.view: scan for scan in scans}
    return [by_view[view] for view in views_for_volumes(by_view)]


def scans_with_volumes(scans: Collection[Scan]) -> list[Scan]:
    """Under which of one subject's scans its ventricular volumes stand: the stacks, or else a plane."""
    return [scan for scan in scans if scan.view not in PLANES] or planes_among(scans)[-1:]
