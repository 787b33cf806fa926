"""The data sets that --dataset names."""

import re
from collections.abc import Collection

from acdc_score.datasets.acdc import ACDC
from acdc_score.model.cases import LV, MYO, RV, SEQUENCES
from acdc_score.model.dataset import Dataset, Labels, Names

_LV_FIRST = Labels.of({LV: [1], MYO: [2], RV: [3]})
_UKBB_FILE = r"(?P<patient>[^/]+)/{}_sa(_(?P<phase>E[DS]))?\.[a-z.]+\Z"

PRESETS = {
    dataset.name: dataset
    for dataset in (
        ACDC,
        Dataset(
            "mnms",
            _LV_FIRST,
            names=Names(first_frame=0, submitted_view="sa", telltale=r"([A-Z][0-9]){3}_sa(_E[DS])?(_gt)?\."),
        ),
        Dataset("mnms2", _LV_FIRST, names=Names(first_frame=0, telltale=r"[0-9]_[SL]A_(E[DS]|CINE)")),
        Dataset(
            "camus",
            Labels.of({LV: [1], MYO: [2], "EPI": [1, 2], "LA": [3]}),
            names=Names(telltale=r"patient[0-9]{4}_[24]CH_"),
        ),
        Dataset(
            "emidec",
            Labels.of({LV: [1], MYO: [2, 3, 4], "INFARCT": [3, 4], "NOREFLOW": [4]}),
            names=Names(image_folders=("images",), telltale=r"(^|/)Contours/"),
        ),
        Dataset(
            "mscmrseg",
            Labels.of({MYO: [200], LV: [500], RV: [600]}),
            names=Names(views=SEQUENCES, telltale=r"_(C0|T2|LGE)_manual\."),
        ),
        Dataset(
            "ukbb",
            _LV_FIRST,
            names=Names(
                patterns=(_UKBB_FILE.format("seg"), _UKBB_FILE.format("label")),
                truth_pattern=_UKBB_FILE.format("label"),
                without_truth=(
                    "The reference has no manual label_sa, so the network's seg_sa serves as the truth."
                ),
                first_frame=0,
                ed_frame=0,
                telltale=r"(^|/)(seg|label)_sa(_E[DS])?\.",
            ),
        ),
    )
}


def preset_advice(paths: Collection[str]) -> str:
    """A sentence that names the data set whose files are called like these, or nothing."""
    for name, dataset in PRESETS.items():
        if (telltale := dataset.names.telltale) and any(re.search(telltale, path) for path in paths):
            return f"Its names look like those of {name}: if so, pass --dataset {name}."
    return ""


def presets_with_values(values: Collection[float]) -> list[str]:
    return [name for name, dataset in PRESETS.items() if set(values) <= set(dataset.labels.scored_values)]
