"""Records that are no tuples. A struct is far quicker to define than a dataclass or a named tuple."""

from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import asdict, astuple

if TYPE_CHECKING:
    from dataclasses import replace  # of which mypy checks the keywords, for a struct too
else:
    from msgspec.structs import replace

__all__ = ["Struct", "asdict", "astuple", "field", "replace"]
