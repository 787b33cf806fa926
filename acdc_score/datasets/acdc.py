"""ACDC. Its published figures and their source are in `acdc_2017.json`."""

import json
from pathlib import Path

from acdc_score.core.keys import LV, MYO, PHASES, RV, SINGLE, Key
from acdc_score.core.labels import Labels
from acdc_score.datasets.dataset import Dataset, Names, Published, PublishedEntry
from acdc_score.structs import replace

CITATION = "Bernard et al. 2018, doi:10.1109/TMI.2018.2837502"


TEST_SET = frozenset(Key(f"patient{number}", "", phase) for number in range(101, 151) for phase in PHASES)

_PUBLISHED = json.loads(Path(__file__).with_name("acdc_2017.json").read_bytes())
ENTRIES_2017 = tuple(PublishedEntry(**entry) for entry in _PUBLISHED["entries"])


OBSERVERS = tuple(PublishedEntry(**entry) for entry in _PUBLISHED["observers"])

DIAGNOSIS_ACCURACY_2017: dict[str, float] = _PUBLISHED["diagnosis_accuracy"]


ACDC = Dataset(
    "acdc",
    Labels.of({RV: [1], MYO: [2], LV: [3]}),
    names=Names(submitted_view=""),
    published=Published(
        TEST_SET,
        "2017 entries, unranked",
        ENTRIES_2017,
        OBSERVERS,
        f"Published figures ({CITATION}) are for patients 101-150. Their Hausdorff came from the challenge "
        "server's own code. O1a and O1b are one expert twice, O2 another.",
        f"Isensee won in 2017 ({CITATION}). Published figures are for patients 101-150, by the challenge "
        "server's own Hausdorff code.",
    ),
)


def dataset_with(labels: Labels, phases: tuple[str, ...], like: Dataset = ACDC) -> Dataset:
    """A data set with these labels and phases. It keeps published figures only if both are unchanged."""
    is_same = labels.structures == like.structures and phases == like.phases
    dataset = replace(like, labels=labels, phases=phases, published=like.published if is_same else None)
    return dataset.with_volumes() if SINGLE in phases else dataset
