"""How the C files become one library. setup.py reads this before any dependency is installed."""

import zlib
from pathlib import Path

# It lies beside the package, not in it: Python started in a clone imports the clone, and must still find it.
LIBRARY = "_acdc_score_compiled"
SOURCES = sorted(Path(__file__).parent.glob("*.[ch]"))


def checksum() -> int:
    return zlib.crc32(b"".join(source.read_bytes() for source in SOURCES))


def arguments(library: Path) -> list[str]:
    """For `zig cc`."""
    return [
        *("-shared", "-O2", "-s", "-std=c11", "-fvisibility=hidden"),
        *("-ffreestanding", "-nostdlib", "-fno-stack-protector", "-fno-math-errno"),  # no C library is needed
        "-mcpu=baseline",  # an image that is built on one machine runs on another
        "-ffp-contract=off",  # a fused multiply-add would change last digits from one processor to the next
        f"-DCHECKSUM={checksum()}",
        *(str(source) for source in SOURCES if source.suffix == ".c"),
        *("-o", str(library)),
    ]
