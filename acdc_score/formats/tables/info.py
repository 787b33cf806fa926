"""Info.cfg: a patient's frames, diagnosis, height and weight, one `Key: value` per line."""

import re
from collections.abc import Mapping

from acdc_score.core.findings import Refusal
from acdc_score.core.keys import PHASES
from acdc_score.core.patients import HEIGHTS_CM, WEIGHTS_KG, Patient, acdc_group
from acdc_score.core.text import finite_number
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.bounded import refusing_damage
from acdc_score.formats.sources import Entry

_MOST_BYTES = 1 << 16
_LINE = re.compile(r"""[\s"']*(ed|es|group|height|weight)["']?\s*[:=;,\t](.*)""", re.IGNORECASE | re.ASCII)
_UNKNOWN = ("", "nan", "na", "n/a", "none", "unknown", "-", "?")
_PLAUSIBLE = {"height": (*HEIGHTS_CM, "cm"), "weight": (*WEIGHTS_KG, "kg")}


def read_info(entry: Entry, patient: str) -> Patient:
    """A patient's frames, group, height and weight from an Info.cfg. Raises `Refusal`."""
    try:
        with refusing_damage(), entry.open() as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise ValueError("It is larger than the limit of 64 KiB")
        return parse_info(data.decode("utf-8-sig"), patient)
    except UnicodeDecodeError:
        cause = "It is not UTF-8 text; save it as UTF-8"
    except (Refusal, ValueError) as error:
        cause = str(error)
    raise UnusableReferenceError(f"The reference's {entry.path} cannot be used. {cause}.")


def parse_info(text: str, patient: str) -> Patient:
    """Raises ValueError with the cause."""
    fields: dict[str, str] = {}
    for match in filter(None, map(_LINE.fullmatch, text.splitlines())):
        key, value = match[1].lower(), match[2].partition("#")[0].strip().strip("\"';,\t ")
        if fields.setdefault(key, value).casefold() != value.casefold():
            raise ValueError(f"It gives {match[1]} twice, as {fields[key]!r} and as {value!r}")
    if not fields:
        raise ValueError("It has no line such as 'ED: 1', 'ES: 12' or 'Group: NOR'")
    known = {key: value for key, value in fields.items() if value.lower() not in _UNKNOWN}
    group = acdc_group(known.get("group", ""))
    frames, height_cm, weight_kg = _frames(known), _measure(known, "height"), _measure(known, "weight")
    return Patient(patient, frames=frames, group=group, height_cm=height_cm, weight_kg=weight_kg)


def _frames(fields: Mapping[str, str]) -> dict[str, int]:
    if "ed" not in fields and "es" not in fields:
        return {}
    frames = {}
    for phase in PHASES:
        text = fields.get(phase.lower(), "")
        number = finite_number(text)
        if number is None or not 0 <= number < 1e6 or not number.is_integer():
            raise ValueError(
                f"{phase} should be a frame's number, as in '{phase}: 12', but is {text or 'missing'}"
            )
        frames[phase] = int(number)
    if frames["ED"] == frames["ES"]:
        raise ValueError(f"It gives frame {frames['ED']} for both ED and ES")
    return frames


def _measure(fields: Mapping[str, str], key: str) -> float | None:
    least, most, unit = _PLAUSIBLE[key]
    number = finite_number(fields.get(key, "0").lower().removesuffix(unit))
    if number is None or not (number == 0 or least <= number <= most):
        raise ValueError(f"{key.title()} should be in {unit}, from {least} to {most}, but is {fields[key]!r}")
    return number or None
