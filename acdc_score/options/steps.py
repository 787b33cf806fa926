"""Every option, declared once for the command and the library, with the step of the work that it steers.

A field has the name of its flag and of its keyword.
"""

from pathlib import Path
from typing import Any, cast

from acdc_score.core.codes import ignorable_codes
from acdc_score.core.keys import PHASES
from acdc_score.core.labels import Labels, Piece
from acdc_score.core.measures import GROUPS
from acdc_score.core.metrics import DEFAULT_METRICS, FURTHER_METRICS, METRICS
from acdc_score.core.text import Word
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.dataset import Dataset
from acdc_score.datasets.presets import PRESETS
from acdc_score.options import checks
from acdc_score.options.labels import parse_dataset, parse_labels
from acdc_score.options.limits import Limit, parse_limits, parse_thresholds
from acdc_score.structs import Struct, field, replace

MOST_RESAMPLES = 100_000

# Who takes an option. `score` is also the library's function.
_READERS = "score measure check pack compat show agreement host"
_RANKERS = "score compare Scorer"
_ALL_RANKERS = f"{_RANKERS} diagnosis"
_OF_METRICS = f"{_RANKERS} agreement host"
_OF_REFERENCE = f"{_READERS} index Scorer"


# --help shows these first.
BASIC_OPTIONS = ("dataset", "subset", "table", "report")


class TableKind(Word):
    """Which tables are printed."""

    CHALLENGE = "challenge"
    PAPER = "paper"
    CLINICAL = "clinical"


class Resampling(Word):
    """The choices of --resample: how a map is fitted to the reference's grid."""

    EXTENT = "extent"
    WORLD = "world"
    CENTER = "center"


class Ranking(Word):
    """The choices of --ranking."""

    MEAN_RANK = "mean-rank"
    MEAN = "mean"
    MEDIAN = "median"
    TEST = "test"


class Aggregation(Word):
    """The choices of --aggregate: how a patient's several predicted classes become one."""

    MAX_PROB = "max-prob"
    MAX_CLASS = "max-class"
    MEAN = "mean"


class Declaration(Struct, frozen=True):
    """What the command line and the library need to know of an option, beside its field."""

    takers: str  # the names of the commands and functions that take it
    metavar: str | None
    check: checks.Check
    help: str
    default: Any
    flags: str = ""  # if not just its own name
    is_repeatable: bool = False

    def __call__(self) -> Any:
        return self.default


def option(
    takers: str, metavar: str | None, check: checks.Check, text: str, default: Any = None, **more: Any
) -> Any:
    """The field of an option. It holds its `Declaration` as the factory of its default."""
    return field(default_factory=cast(Any, Declaration(takers, metavar, check, text, default, **more)))


def switch(takers: str, text: str) -> Any:
    return option(takers, None, checks.switch, text, False)


def repeatable(takers: str, metavar: str, check: checks.Check, text: str) -> Any:
    return option(takers, metavar, check, text, (), is_repeatable=True)


class CaseOptions(Struct, frozen=True):
    """Choose the cases"""

    subset: bool = switch(
        "score measure check pack compat show compare diagnosis", "Take only the patients that a run has."
    )
    common: bool = switch("score compare diagnosis", "Take only the patients that every run has.")
    patients: Path | None = option(
        f"{_READERS} compare diagnosis index", "FILE", checks.path, "Take these patients, one per line."
    )
    exclude: tuple[str, ...] = repeatable(
        _READERS, "GLOB", checks.texts, "Skip these paths in a run. Repeatable."
    )
    name_pattern: str | None = option(
        _READERS, "REGEX", checks.name_pattern, "Read a run's names by groups: patient, phase, view..."
    )
    splits: Path | None = option(
        _RANKERS, "FILE", checks.path, "Warn of scored people among these training cases."
    )
    drop: tuple[str, ...] = repeatable("compare", "RUN", checks.texts, "Leave this run out. Repeatable.")
    reference_pattern: str | None = option(
        _OF_REFERENCE, "REGEX", checks.name_pattern, "Read the reference's names by such groups."
    )
    pairs: Path | None = option(
        "score check pack compat show",
        "FILE",
        checks.path,
        "Pair files by this table of prediction and reference paths.",
    )
    array: str | None = option(
        _READERS, "NAME", checks.text, "The array to read, where a run's files hold several."
    )
    reference_array: str | None = option(
        _OF_REFERENCE, "NAME", checks.text, "The array to read in the reference's files."
    )
    phase: str | None = option(
        f"{_OF_REFERENCE} compare", "ED|ES", checks.one_of(PHASES), "Take only this phase."
    )
    view: str | None = option(
        f"{_OF_REFERENCE} compare", "NAME", checks.text, "Take only this view, such as SA or 4CH."
    )
    rescan: bool = switch("agreement", "The paths are scans of the same people: give their repeatability.")

    visit: int | None = None  # no option: which of each patient's rows --rescan takes from a table


class ReadingOptions(Struct, frozen=True):
    """Read the files"""

    dataset: Dataset = option(
        _OF_REFERENCE,
        "NAME",
        parse_dataset,
        f"{', '.join(PRESETS)}, or nnU-Net's dataset.json. Default: acdc.",
        ACDC,
    )
    labels: Labels | None = option(
        _OF_REFERENCE, "VALUES", parse_labels, "Structures and their values, as in lv=1,myo=2+3,scar=3."
    )
    submission_labels: Labels | None = option(
        f"{_READERS} Scorer", "VALUES", parse_labels, "The runs' values, if they are not the reference's."
    )
    spacing: tuple[float, ...] | None = option(
        _OF_REFERENCE, "X,Y[,Z]", checks.voxel_size, "The reference's voxel size in mm."
    )
    resample: Resampling | None = option(
        f"{_READERS} Scorer",
        "MODE",
        checks.one_of(Resampling),
        "Fit another grid, by extent, world or center.",
    )

    keep_largest: Piece | None = option(
        "score measure pack show Scorer host",
        "WHAT",
        checks.one_of(Piece),
        "Keep the largest piece of the heart, or of each structure.",
    )
    repair: bool = switch(
        "score measure pack compat show agreement Scorer",
        "Undo the flips and swaps that are found, and list them.",
    )
    ignore: tuple[str, ...] = repeatable(
        f"{_READERS} compare diagnosis index Scorer",
        "CODE",
        lambda flag, value: checks.subset_of(ignorable_codes())(flag, value),
        "Drop a warning, or take a doubtful input as it lies. Repeatable.",
    )

    seeks_probabilities: bool = False  # no option: it follows from the command and its metrics

    @property
    def reference_labels(self) -> Labels:
        return self.labels or self.dataset.labels

    @property
    def run_labels(self) -> Labels:
        """The runs' label values, in the reference's order of structures."""
        if self.submission_labels is None:
            return self.reference_labels
        names, values = self.reference_labels.structures, self.submission_labels.by_structure
        return replace(self.submission_labels, structures=names, values=tuple(values[name] for name in names))


class MetricOptions(Struct, frozen=True):
    """Choose what to measure"""

    metrics: tuple[str, ...] = repeatable(
        _OF_METRICS,
        "NAME,...",
        checks.metrics_or_measures,
        "Show, rank and test these, or a measure such as lv_ef. Default: dice,hd_mm.",
    )
    also: tuple[str, ...] = repeatable(
        _OF_METRICS,
        "NAME,...",
        checks.subset_of(METRICS),
        f"Add and show any metric, such as {', '.join(FURTHER_METRICS)}.",
    )
    measures: tuple[str, ...] = repeatable(
        "score measure Scorer",
        "GROUP,...",
        checks.subset_of(GROUPS),
        "Add clinical measures: wall (thickness), cine (every frame) or atria.",
    )
    threshold: tuple[tuple[str, float], ...] = repeatable(
        _RANKERS, "NAME=NUMBER", parse_thresholds, "Count who crosses this line, as in rv_ef=45. Repeatable."
    )
    nsd_tolerance: float = option(
        "score Scorer agreement host",
        "MM",
        checks.millimetres,
        "The distance that NSD counts as a match. Default: 2.3.",
        2.3,
    )

    @property
    def computed(self) -> tuple[str, ...]:
        return (*DEFAULT_METRICS, *self.further)

    @property
    def further(self) -> tuple[str, ...]:
        return tuple(name for name in FURTHER_METRICS if name in (*self.metrics, *self.also))

    @property
    def ranked_measures(self) -> tuple[str, ...]:
        """The clinical measures among --metrics."""
        return tuple(name for name in self.metrics if name not in METRICS)

    @property
    def geometric(self) -> tuple[str, ...]:
        """The others of --metrics."""
        return tuple(name for name in self.metrics if name in METRICS)

    @property
    def of_probabilities(self) -> list[str]:
        return [name for name in self.further if METRICS[name].needs_probabilities]

    def for_reference(self, has_spacing: bool) -> "MetricOptions":
        """The metrics for a reference. One without a voxel size also gets HD95 in voxels."""
        return self if has_spacing else self.adding("hd95_voxels")

    def adding(self, *names: str) -> "MetricOptions":
        return replace(self, also=tuple(name for name in METRICS if name in (*self.also, *names)))


class GateOptions(Struct, frozen=True):
    """Pass or fail"""

    min: tuple[Limit, ...] = repeatable(
        _RANKERS, "NAME=NUMBER", parse_limits, "Fail below it, as in dice=0.9. Repeatable."
    )
    max: tuple[Limit, ...] = repeatable(
        _RANKERS, "NAME=NUMBER", parse_limits, "Fail above it, as in lv_ef.mae=4. Repeatable."
    )
    accept: tuple[Limit, ...] = repeatable(
        _RANKERS,
        "NAME=NUMBER",
        parse_limits,
        "Fail unless the 95% interval is within ± it, as in lv_ef.bias=3 or lv_ef.loa=10. Repeatable.",
    )
    baseline: Path | None = option(
        f"{_RANKERS} measure",
        "RESULTS",
        checks.path,
        "Fail if worse than this saved run; in measure, if unlike it.",
    )
    margin: tuple[Limit, ...] = repeatable(
        _RANKERS,
        "NAME=NUMBER",
        parse_limits,
        "How much worse than the baseline is too much. Default: dice=0.005, hd_mm=1, "
        "patient.dice=0.1, patient.lv_ef=10.",
    )
    strict: bool = switch(f"{_READERS} compare diagnosis Scorer", "Fail on a warning too.")

    @property
    def limits_by_flag(self) -> dict[str, tuple[Limit, ...]]:
        return {"--min": self.min, "--max": self.max, "--accept": self.accept, "--margin": self.margin}


class StatisticOptions(Struct, frozen=True):
    """Rank and test"""

    ranking: Ranking = option(
        _RANKERS,
        "RULE",
        checks.one_of(Ranking),
        "Rank by mean-rank (default), mean, median or test.",
        Ranking.MEAN_RANK,
    )
    against: str | None = option(_ALL_RANKERS, "RUN", checks.text, "Test only the pairs with this run.")
    seed: int = option(
        f"{_RANKERS} measure diagnosis", "N", checks.whole_number(0), "The bootstrap's seed. Default: 0.", 0
    )
    resamples: int = option(
        _ALL_RANKERS,
        "N",
        checks.whole_number(1, MOST_RESAMPLES),
        "The bootstrap's draws. Default: 2000.",
        2000,
    )


class AnalysisOptions(Struct, frozen=True):
    """Find the causes"""

    analyze: bool = switch(_RANKERS, "Add Dice per slice, anatomical faults and groups.")
    report: bool = switch(f"{_RANKERS} measure", "Add report.html. Implies --analyze.")
    figures: str | None = option(
        f"{_RANKERS} measure",
        "FORMAT",
        checks.one_of(("pdf", "svg", "png")),
        "Save the report's figures as pdf, svg or png.",
    )
    metadata: Path | None = option(
        f"{_ALL_RANKERS} measure", "CSV", checks.path, "Facts about patients, a row each."
    )
    by: tuple[str, ...] = repeatable(
        f"{_ALL_RANKERS} measure",
        "COLUMN",
        checks.words,
        "Group by a column of the metadata, fold or region. Repeatable.",
    )
    normal: Path | None = option(
        "score measure compare", "FILE", checks.path, "Normal ranges, by the metadata's sex and age."
    )
    is_saved: bool = False  # no option: `compare` keeps an analysis that all runs have

    @property
    def is_asked(self) -> bool:
        return bool(self.analyze or self.draws or self.metadata or self.by or self.is_saved)

    @property
    def draws(self) -> bool:
        return bool(self.report or self.figures)


class ClassOptions(Struct, frozen=True):
    """Read the classes"""

    order: tuple[str, ...] = option(
        "diagnosis", "CLASS,...", checks.words, "The classes, from least to most severe.", ()
    )
    aggregate: Aggregation = option(
        "diagnosis",
        "RULE",
        checks.one_of(Aggregation),
        "From units to a patient: max-prob (default), max-class or mean.",
        Aggregation.MAX_PROB,
    )


class TableOptions(Struct, frozen=True):
    """Print the tables"""

    table: TableKind | None = option(
        _RANKERS, "KIND", checks.one_of(TableKind), "The tables: challenge (default), paper or clinical."
    )
    percent: bool = switch(f"{_RANKERS} agreement", "Show overlaps as 90.3, not 0.903.")
    published: bool | None = option(
        _ALL_RANKERS,
        None,
        checks.switch,
        "Show all 2017 entries. Default: the best, on the test set.",
        flags="--published/--no-published",
    )


class WorkOptions(Struct, frozen=True):
    """Share the machine"""

    jobs: int | None = option(
        _READERS,
        "N",
        checks.whole_number(1),
        "Most processes to use. Default: one per core.",
        flags="-j --jobs",
    )
    scheduler: str | None = option(
        "score measure", "ADDRESS", checks.text, "Work on this Dask cluster, or that of a scheduler file."
    )
