"""Records that are no tuples. Defining them all as dataclasses would take a tenth of the start."""

from typing import TYPE_CHECKING

from msgspec import Struct, field

if TYPE_CHECKING:
    from dataclasses import replace  # of which mypy checks the keywords, for a struct too
else:
    from msgspec.structs import replace

__all__ = ["Struct", "field", "replace"]
