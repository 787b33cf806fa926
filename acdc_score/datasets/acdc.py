"""ACDC, with the published figures for its test set, patients 101 to 150.

O. Bernard, A. Lalande, C. Zotti, F. Cervenansky et al., "Deep Learning Techniques for Automatic MRI Cardiac
Multi-structures Segmentation and Diagnosis: Is the Problem Solved?", IEEE Transactions on Medical Imaging
37(11):2514-2525, 2018, doi:10.1109/TMI.2018.2837502. Entries have the names that its tables give them.
"""

from dataclasses import replace

from acdc_score.core.keys import LV, MYO, PHASES, RV, SINGLE, Key
from acdc_score.core.labels import Labels
from acdc_score.datasets.dataset import Dataset, Names, Published, PublishedEntry

CITATION = "Bernard et al. 2018, doi:10.1109/TMI.2018.2837502"


TEST_SET = frozenset(Key(f"patient{number}", "", phase) for number in range(101, 151) for phase in PHASES)

ENTRIES_2017 = (
    PublishedEntry(
        "Isensee",
        {"LV": (0.968, 0.931, 7.4, 6.9), "RV": (0.946, 0.899, 10.1, 12.2), "MYO": (0.902, 0.919, 8.7, 8.7)},
        {
            "lv_ef": (0.991, 0.2, 3.1, 2.1),
            "lv_edv": (0.997, 2.7, 5.7, 5.1),
            "rv_ef": (0.901, -2.7, 6.2, 4.7),
            "rv_edv": (0.988, 4.4, 10.8, 7.9),
            "myo_mass": (0.989, -4.8, 7.6, 7.3),
        },
    ),
    PublishedEntry(
        "Baumgartner",
        {"LV": (0.963, 0.911, 6.5, 9.2), "RV": (0.932, 0.883, 12.7, 14.7), "MYO": (0.892, 0.901, 8.7, 10.6)},
        {
            "lv_ef": (0.988, 0.6, 3.4, 2.6),
            "lv_edv": (0.995, 1.4, 7.6, 6.1),
            "rv_ef": (0.851, 1.2, 7.3, 5.7),
            "rv_edv": (0.977, -2.3, 15.1, 11.1),
            "myo_mass": (0.982, -6.9, 9.8, 9.8),
        },
    ),
    PublishedEntry(
        "Jang",
        {"LV": (0.959, 0.921, 7.7, 7.1), "RV": (0.929, 0.885, 12.9, 11.8), "MYO": (0.875, 0.895, 9.9, 8.9)},
        {
            "lv_ef": (0.989, -0.3, 3.3, 2.3),
            "lv_edv": (0.993, -0.4, 8.7, 6.0),
            "rv_ef": (0.793, -3.2, 8.3, 6.3),
            "rv_edv": (0.986, -10.8, 11.6, 12.1),
            "myo_mass": (0.968, 11.5, 12.9, 14.1),
        },
    ),
    PublishedEntry(
        "Zotti",
        {"LV": (0.957, 0.905, 6.6, 8.7), "RV": (0.941, 0.882, 10.3, 14.1), "MYO": (0.884, 0.896, 8.7, 9.3)},
        {
            "lv_ef": (0.987, -1.2, 3.6, 2.7),
            "lv_edv": (0.997, 9.6, 6.4, 10.3),
            "rv_ef": (0.872, -2.2, 6.8, 5.4),
            "rv_edv": (0.991, -3.7, 9.2, 7.4),
            "myo_mass": (0.984, -12.4, 9.0, 13.1),
        },
    ),
    PublishedEntry(
        "Khened",
        {"LV": (0.964, 0.917, 8.1, 9.0), "RV": (0.935, 0.879, 14.0, 13.9), "MYO": (0.889, 0.898, 9.8, 12.6)},
        {
            "lv_ef": (0.989, -0.5, 3.4, 2.5),
            "lv_edv": (0.997, 0.6, 5.5, 4.2),
            "rv_ef": (0.858, -2.2, 6.9, 5.3),
            "rv_edv": (0.982, -2.9, 12.6, 8.4),
            "myo_mass": (0.990, -2.9, 7.5, 6.3),
        },
    ),
    PublishedEntry(
        "Wolterink",
        {"LV": (0.961, 0.918, 7.5, 9.6), "RV": (0.928, 0.872, 11.9, 13.4), "MYO": (0.875, 0.894, 11.1, 10.7)},
        {
            "lv_ef": (0.988, -0.5, 3.4, 2.5),
            "lv_edv": (0.993, 3.0, 8.7, 6.8),
            "rv_ef": (0.852, -4.6, 6.9, 6.6),
            "rv_edv": (0.980, 3.6, 15.2, 10.9),
            "myo_mass": (0.963, -1.0, 14.6, 10.0),
        },
    ),
    PublishedEntry(
        "Jain",
        {"LV": (0.955, 0.885, 8.2, 10.9), "RV": (0.911, 0.819, 13.5, 18.7), "MYO": (0.882, 0.897, 9.8, 11.3)},
        {
            "lv_ef": (0.971, 1.7, 5.5, 4.1),
            "lv_edv": (0.997, 9.9, 6.7, 10.8),
            "rv_ef": (0.791, 6.8, 8.1, 8.3),
            "rv_edv": (0.945, 5.6, 22.2, 15.0),
            "myo_mass": (0.989, 11.6, 8.1, 11.9),
        },
    ),
    PublishedEntry(
        "Rohe",
        {
            "LV": (0.957, 0.900, 7.5, 10.8),
            "RV": (0.916, 0.845, 14.1, 15.9),
            "MYO": (0.867, 0.869, 11.5, 13.0),
        },
        {
            "lv_ef": (0.989, -0.1, 3.2, 2.6),
            "lv_edv": (0.993, 4.2, 8.6, 7.5),
            "rv_ef": (0.781, -0.7, 9.9, 7.8),
            "rv_edv": (0.983, 7.3, 13.4, 11.7),
            "myo_mass": (0.967, -3.4, 13.3, 10.3),
        },
    ),
    PublishedEntry(
        "Tziritas-Grinias",
        {
            "LV": (0.948, 0.865, 8.9, 11.6),
            "RV": (0.863, 0.743, 21.0, 25.7),
            "MYO": (0.794, 0.801, 12.6, 14.8),
        },
        {
            "lv_ef": (0.975, -1.6, 5.0, 4.3),
            "lv_edv": (0.992, 2.0, 11.7, 8.5),
            "rv_ef": (0.758, -0.5, 9.1, 7.1),
            "rv_edv": (0.930, 18.6, 25.4, 24.8),
            "myo_mass": (0.942, -28.9, 28.0, 30.3),
        },
    ),
    PublishedEntry(
        "Yang",
        {"LV": (0.864, 0.775, 47.9, 53.1), "RV": (0.789, 0.770, 30.3, 31.1)},
        {
            "lv_ef": (0.926, 1.5, 8.7, 6.1),
            "lv_edv": (0.894, 12.2, 32.0, 27.5),
            "rv_ef": (0.576, 8.8, 23.2, 15.7),
            "rv_edv": (0.789, 47.3, 41.9, 48.7),
        },
    ),
)

# O1a and O1b are one expert's two readings, O2 is a second expert.
OBSERVERS = (
    PublishedEntry(
        "O1a vs O2",
        {"LV": (0.956, 0.898, 5.6, 8.1), "RV": (0.930, 0.866, 12.6, 14.0), "MYO": (0.870, 0.891, 6.7, 7.6)},
        {},
    ),
    PublishedEntry(
        "O2 vs O1b",
        {"LV": (0.950, 0.895, 6.2, 8.5), "RV": (0.931, 0.861, 12.1, 14.1), "MYO": (0.868, 0.886, 7.2, 8.0)},
        {},
    ),
    PublishedEntry(
        "O1a vs O1b",
        {"LV": (0.967, 0.941, 4.0, 5.4), "RV": (0.957, 0.930, 7.6, 9.1), "MYO": (0.900, 0.917, 5.1, 6.0)},
        {},
    ),
)

DIAGNOSIS_ACCURACY_2017 = {"Khened": 0.96, "Cetin": 0.92, "Isensee": 0.92, "Wolterink": 0.86}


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
        "server's own Hausdorff code. --published shows all entries.",
    ),
)


def dataset_with(labels: Labels, phases: tuple[str, ...], like: Dataset = ACDC) -> Dataset:
    """Published figures hold only for the structures and phases that they were measured on."""
    is_same = labels.structures == like.structures and phases == like.phases
    dataset = replace(like, labels=labels, phases=phases, published=like.published if is_same else None)
    return dataset.with_volumes() if SINGLE in phases else dataset
