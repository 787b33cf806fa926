"""The papers that methods.md may cite. They are known by their keys in sources.bib."""

import re
from importlib.resources import files
from typing import NamedTuple


class Statement(NamedTuple):
    """A sentence of the paragraph, and the keys of what it cites at its end."""

    text: str
    sources: tuple[str, ...] = ()


def bibtex(key: str) -> str:
    entries = (files(__package__) / "sources.bib").read_text("utf-8").strip().split("\n\n")
    return next(entry for entry in entries if f"{{{key}," in entry)


def cited_as(key: str) -> str:
    """As in a sentence: "Holm, 1979"."""
    fields = dict(re.findall(r"(\w+) = \{(.*)\},", bibtex(key)))
    surnames = [name.partition(",")[0] for name in fields["author"].split(" and ")]
    return f"{f'{surnames[0]} et al.' if surnames[2:] else ' and '.join(surnames)}, {fields['year']}"
