"""A shard: what --patients has cut from a run. It saves what its tables lack for joining it with the rest."""

import msgspec

from acdc_score.core.keys import Status
from acdc_score.results.review import CaseSigns, Sign


class LeftOut(msgspec.Struct, array_like=True):
    """A value of a measure that no patient of the shard gives. Beside other patients it may count."""

    measure: str
    patient: str
    number: float | None
    status: Status


class ReviewedCase(msgspec.Struct, array_like=True):
    """What the review takes from one case. It weighs that against the whole run."""

    patient: str
    phase: str
    signs: CaseSigns | None
    dice_with_rivals: dict[str, float]


class Shard(msgspec.Struct, omit_defaults=True):
    """Patients are named as in the manifest."""

    digest: str  # of the whole run's files, the reference's, the settings and the version
    all_patients: list[str]  # of the whole run
    patients: list[str] = []  # of this shard, even those without a row
    left_out: list[LeftOut] = []
    true_left_out: list[LeftOut] = []
    reviewed: list[ReviewedCase] = []
    cine_signs: dict[str, list[Sign]] = {}

    @property
    def named(self) -> list[str]:
        """Its own patients, wherever it names them."""
        values = (each.patient for each in (*self.left_out, *self.true_left_out))
        return [*self.patients, *values, *(case.patient for case in self.reviewed), *self.cine_signs]
