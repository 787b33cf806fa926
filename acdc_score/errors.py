"""The exceptions that end a job. The command prints them and exits with status 2."""


class AcdcScoreError(Exception):
    """Base of every exception that this package raises on purpose."""


class UsageError(AcdcScoreError, ValueError):
    """An argument, an option or a table that they name cannot be used."""


class UnusableReferenceError(AcdcScoreError):
    """The reference is incomplete, ambiguous or damaged, so nothing can be scored against it."""


class ResultsError(AcdcScoreError):
    """Results cannot be written, or saved ones are damaged, too new or not comparable."""
