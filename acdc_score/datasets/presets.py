"""The data sets that --dataset names."""

import re
from collections.abc import Collection

from acdc_score.core.keys import LV, MYO, RV
from acdc_score.core.labels import Labels
from acdc_score.core.measures import MEASURES, wall_between_contours_ml
from acdc_score.core.views import SEQUENCES
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.dataset import Companion, Dataset, Names
from acdc_score.structs import replace

_LV_FIRST = Labels.of({LV: [1], MYO: [2], RV: [3]})
_UKBB_FILE = r"(?<![^/])(?P<patient>[^/]+)/{}_sa(_(?P<phase>E[DS]))?\.[a-z.]+\Z"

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
            names=Names(images=r"(^|/)images/[^/]*\Z", telltale=r"(^|/)Contours/"),
        ),
        Dataset(
            "mscmrseg",
            Labels.of({MYO: [200], LV: [500], RV: [600]}),
            names=Names(views=SEQUENCES, telltale=r"_(C0|T2|LGE)_manual\."),
        ),
        Dataset(
            "mmwhs",
            # One of its files has 421 for the left atrium.
            Labels.of(
                {LV: [500], RV: [600], MYO: [205], "LA": [420, 421], "RA": [550], "AO": [820], "PA": [850]}
            ),
            names=Names(telltale=r"(mr|ct)_(train|test)_[12]0[0-9]{2}_label\."),
        ),
        Dataset(
            "myops",
            Labels.of(
                {LV: [500], RV: [600], MYO: [200, 1220, 2221], "SCAR": [2221], "EDEMA_SCAR": [1220, 2221]}
            ),
            names=Names(images=r"_(C0|DE|T2)\.[a-z.]+\Z", telltale=r"myops_[a-z]+_[0-9]{3}_gd\."),
        ),
        Dataset("cmrxmotion", _LV_FIRST, names=Names(telltale=r"P[0-9]{3}-[1-4]-E[DS]-label\.")),
        Dataset(
            "la2018",
            Labels.of({"LA": [1, 255]}),
            names=Names(
                patterns=(r"(?P<patient>[^/]+)/(laendo|lgemri|mri_norm2)\.[a-z0-9.]+\Z",),
                images=r"(^|/)lgemri\.",
                telltale=r"(^|/)(laendo\.nrrd|mri_norm2\.h5)",
            ),
        ),
        Dataset(
            "sunnybrook",
            Labels.of({LV: [1], MYO: [2]}),
            measures=MEASURES | {"myo_mass": replace(MEASURES["myo_mass"], feature=wall_between_contours_ml)},
            names=Names(has_contour_files=True, telltale=r"-[io]contour-manual\.txt"),
        ),
        Dataset(
            "ukbb",
            _LV_FIRST,
            names=Names(
                patterns=(_UKBB_FILE.format("seg"), _UKBB_FILE.format("label")),
                reference_pattern=_UKBB_FILE.format("label"),
                without_reference=(
                    "The reference has no manual label_sa, so the network's seg_sa serves as the truth."
                ),
                first_frame=0,
                ed_frame=0,
                telltale=r"(^|/)(seg|label)_sa(_E[DS])?\.",
                companions=(
                    Companion("2CH", r"_sa(_E[DS])?\.", "_la_2ch.", Labels.of({"LA": [1]})),
                    Companion("4CH", r"_sa(_E[DS])?\.", "_la_4ch.", Labels.of({"LA": [1], "RA": [2]})),
                ),
            ),
        ),
    )
}


def presets_with_values(values: Collection[float]) -> list[str]:
    """The names of the data sets whose labels include all these values."""
    return [name for name, dataset in PRESETS.items() if set(values) <= set(dataset.labels.scored_values)]


PRESET_ADVICE = "Its names look like those of {dataset}: if so, pass --dataset {dataset}."


def preset_named_like(paths: Collection[str]) -> str | None:
    """The name of the data set whose files are called like these."""
    for name, dataset in PRESETS.items():
        if (telltale := dataset.names.telltale) and any(map(re.compile(telltale).search, paths)):
            return name
    return None
