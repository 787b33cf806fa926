"""Which cases a command expects, and what the reference has for each, if there is one."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from acdc_score.core.findings import Finding, Note
from acdc_score.core.keys import PHASES, SINGLE, Scan, in_natural_order
from acdc_score.core.labels import Labels
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.volumes import Header
from acdc_score.formats.assembly import Stored
from acdc_score.formats.sources import Source
from acdc_score.pairing.listings.listing import Listing
from acdc_score.structs import Struct, field


class ExpectedScan(Struct, frozen=True):
    """One view of one subject. It can be sent to another process."""

    patient: Patient
    # By phase: the reference's labels or image, an index's header, or None where nothing gives the grid.
    cases: Mapping[str, Stored | Header | None]
    series: Stored | None = None  # labels in 4D. It stands in `cases` too, for a phase that has no file
    images: Mapping[str, Stored] = {}  # by phase
    image_series: Stored | None = None
    order_is_open: bool = False  # the lower of two frames was taken for ED, and only the LV can confirm it
    table_row: Mapping[str, float] | None = None  # by measure, if the reference is a table of volumes
    labels: Labels | None = None  # of a view that a data set keeps beside the stack, with labels of its own


class Roster(Struct, frozen=True, dict=True):
    """The cases of a reference, or without one those that the runs have."""

    expected: Sequence[ExpectedScan]
    has_labels: bool = False  # if so, each case is `Stored`
    is_table: bool = False
    findings: Sequence[Finding] = ()
    notes: Sequence[Note] = ()
    listing: Listing = field(default_factory=lambda: Listing(Source()))
    path: Path | None = None
    surfaces_m2: Mapping[str, float] = {}  # by subject, as its table gives them

    @cached_property
    def scans(self) -> dict[Scan, ExpectedScan]:
        """In natural order."""
        by_scan = {expected.patient.scan: expected for expected in self.expected}
        return {scan: by_scan[scan] for scan in sorted(by_scan, key=in_natural_order)}

    @cached_property
    def patients(self) -> Patients:
        return Patients({scan: expected.patient for scan, expected in self.scans.items()})

    @cached_property
    def phases(self) -> tuple[str, ...]:
        return (SINGLE,) if any(SINGLE in expected.cases for expected in self.expected) else PHASES

    @property
    def has_reference(self) -> bool:
        """Whether there are labels or volumes to compare with."""
        return self.has_labels or self.is_table
