"""How the C files become one library. setup.py reads this before any dependency is installed."""

import sys
import zlib
from pathlib import Path

# It lies beside the package, not in it: Python started in a clone imports the clone, and must still find it.
LIBRARY = "_acdc_score_loops"
SOURCES = sorted(Path(__file__).parent.glob("*.[ch]"))
# By the platform's tag in a wheel's name.
ZIG_TARGETS = {
    "manylinux2014_x86_64": "x86_64-linux-gnu.2.17",
    "manylinux2014_aarch64": "aarch64-linux-gnu.2.17",
    "macosx_12_0_x86_64": "x86_64-macos.12.0",
    "macosx_12_0_arm64": "aarch64-macos.12.0",
    "win_amd64": "x86_64-windows-gnu",
}


def checksum() -> int:
    return zlib.crc32(b"".join(source.read_bytes() for source in SOURCES))


def zig(*options: str) -> list[str]:
    """The compiler that pip can fetch. With no C library to link, it builds for any system in seconds."""
    freestanding = ("-ffreestanding", "-nostdlib", "-fno-stack-protector")
    # By default it uses all that this processor has, and an image built here may run on another.
    return [sys.executable, "-m", "ziglang", "cc", *freestanding, "-s", "-mcpu=baseline", *options]


def arguments(library: Path) -> list[str]:
    """For gcc, clang or `zig()`."""
    return [
        *("-shared", "-fPIC", "-O3", "-std=c11", "-fvisibility=hidden", "-fno-math-errno"),
        "-ffp-contract=off",  # a fused multiply-add would change last digits from one processor to the next
        f"-DCHECKSUM={checksum()}",
        *(str(source) for source in SOURCES if source.suffix == ".c"),
        *("-o", str(library)),
    ]
