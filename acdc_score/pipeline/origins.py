"""What each run's files tell beside their voxels: the patients' body surface, the model, and a digest."""

import hashlib
from collections.abc import Iterable
from operator import attrgetter

from acdc_score.core.findings import Refusal
from acdc_score.core.keys import Scan
from acdc_score.formats.assembly import Stored
from acdc_score.formats.bounded import refusing_damage
from acdc_score.formats.sources import MOST_FILE_BYTES, Entry, Source
from acdc_score.pairing.planning import Plan
from acdc_score.results.runs import Origin

_BLOCK_BYTES = 1 << 20


def origins_of(plan: Plan, with_digests: bool) -> dict[str, Origin]:
    """By run. The reference's word on a patient's body counts before the run's, and for both sides."""
    roster, of_reference = plan.roster, dict[Scan, float | None]()
    for scan, expected in roster.scans.items():
        entries = (file.entry for file in expected.cases.values() if isinstance(file, Stored))
        stated_m2 = roster.surfaces_m2.get(scan.subject) or expected.patient.body_surface_m2
        of_reference[scan] = stated_m2 or _surface_m2_in(entries)
    origins = {}
    for run, pairing in plan.pairings.items():
        surfaces_m2, models = {}, set(pairing.models)
        for scan, known_m2 in of_reference.items():
            files = pairing.scans.get(scan, pairing.lacking).entries.values()
            models.update(entry.model for entry in files if entry.model)
            if surface_m2 := known_m2 or pairing.surfaces_m2.get(scan.subject) or _surface_m2_in(files):
                surfaces_m2[scan] = surface_m2
        origins[run] = Origin(
            surfaces_m2, sorted(models), _digest_of(plan.sources[run]) if with_digests else ""
        )
    return origins


def _surface_m2_in(entries: Iterable[Entry]) -> float | None:
    return next((entry.surface_m2 for entry in entries if entry.surface_m2), None)


def _digest_of(source: Source) -> str:
    """The SHA-256 of what `sha256sum` prints for the run's files, in the order of their paths."""
    lines = (
        f"{_sha256_of(entry)}  {entry.path}\n" for entry in sorted(source.entries, key=attrgetter("path"))
    )
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def _sha256_of(entry: Entry) -> str:
    digest, n_bytes = hashlib.sha256(), 0
    try:
        with refusing_damage(), entry.open() as stream:
            while n_bytes <= MOST_FILE_BYTES and (block := stream.read(_BLOCK_BYTES)):
                digest.update(block)
                n_bytes += len(block)
    except Refusal:
        return "unreadable"
    return digest.hexdigest()
