"""--slices: which of a case's slices are drawn."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from acdc_score.core.grouping import unique
from acdc_score.core.text import ranges_text
from acdc_score.errors import UsageError
from acdc_score.measures.slices import PARTS
from acdc_score.options.checks import words


class SliceChoice(NamedTuple):
    """Parts of the heart and numbers of slices, in the order in which they were typed."""

    wanted: Sequence[str | int] = ()  # none stands for every slice
    is_plain: bool = False  # if so, all slices of a case get one crop

    @classmethod
    def of(cls, typed: Sequence[str], is_plain: bool) -> "SliceChoice":
        """Raises `UsageError` for a word that names no slice."""
        wanted = [word.casefold() for word in words("--slices", typed)]
        unknown = [word for word in wanted if word not in PARTS and not re.fullmatch("[0-9]{1,6}", word)]
        if unknown or (typed and not wanted):
            raise UsageError(
                "--slices takes base, middle, apex and numbers from 0, as in base,4; got "
                f"{','.join(unknown)!r}."
            )
        chosen = [word if word in PARTS else int(word) for word in wanted]
        return cls(chosen or (PARTS if is_plain else ()), is_plain)

    def among(self, slices: Sequence[tuple[int, str]], labelled: range, case: str) -> list[tuple[int, str]]:
        """The chosen of a case's slices, each with its part. A part gives its central labelled slice."""
        parts, chosen = dict(slices), []
        in_heart = [each for each in slices if each[0] in labelled] or slices
        for wanted in self.wanted:
            if isinstance(wanted, str):
                # A heart of one or two slices lacks a part.
                of_part = [each for each in in_heart if each[1] == wanted] or in_heart
                # Of two central slices, the one nearer the heart's middle shows more.
                chosen.append(of_part[(len(of_part) - (wanted != "base")) // 2])
            elif wanted in parts:
                chosen.append((wanted, parts[wanted]))
            else:
                raise UsageError(
                    f"--slices names {wanted}, and {case} has the slices {ranges_text(sorted(parts))}."
                )
        return unique(chosen) or list(slices)
