"""Where each platform puts things, and what it wants back."""

from acdc_score.structs import Struct


class Platform(Struct, frozen=True):
    scores_file: str
    page_file: str | None
    input: str | None = None
    reference: str | None = None
    out: str | None = None
    scores_key: str | None = None  # under which the scores are nested
    most_key_letters: int | None = None
    lists_jobs: bool = False  # in predictions.json, in a phase where it runs the participants' algorithms
    has_private_log: bool = False  # a participant sees only the last line of standard error


PLATFORMS = {
    "codabench": Platform(
        "scores.json",
        "detailed_results.html",
        "/app/input/res",
        "/app/input/ref",
        "/app/output",
        most_key_letters=36,
    ),
    "grand-challenge": Platform(
        "metrics.json",
        None,
        "/input",
        "/opt/ml/input/data/ground_truth",
        "/output",
        "aggregates",
        lists_jobs=True,
        has_private_log=True,
    ),
    "folder": Platform("scores.json", "feedback.html"),
}
