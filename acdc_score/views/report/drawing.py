"""What all figures share: the style, the colours, and the way into the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acdc_score.views.exhibits import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, YELLOW, VERMILION, INK = "#56b4e9", "#f0e442", "#d55e00", "#333333"
SERIES = ((BLUE, "o", "●"), (ORANGE, "s", "■"), (GREEN, "^", "▲"), (PURPLE, "D", "◆"))

WIDTH_IN = 3.7
_MOST_LABEL_LETTERS = 20
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e4e4",
    "svg.fonttype": "none",
    "svg.hashsalt": "acdc-score",  # the same bytes for the same input
    "text.parse_math": False,  # a name with $ in it stays text
}


class Picture(NamedTuple):
    source: str  # a data URI
    description: str
    caption: str = ""


class KeyEntry(NamedTuple):
    colour: str
    symbol: str
    text: str


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def panel(title: str, height_in: float, width_in: float = WIDTH_IN) -> tuple[Figure, Axes]:
    figure = Figure((width_in, height_in), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(title, loc="left")
    return figure, axes


def label_rows(axes: Axes, labels: list[str]) -> None:
    """One row per label, the first at the top. A long one loses its middle: runs often differ at the end."""
    half = _MOST_LABEL_LETTERS // 2
    shown = [
        text if len(text) <= _MOST_LABEL_LETTERS else f"{text[: half - 1]}…{text[-half:]}"
        for text in map(printable, labels)
    ]
    axes.set_yticks(range(len(labels)), shown)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def as_svg(figure: Figure, description: str) -> Picture:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Picture(_data_uri("svg+xml", stream), description)


def as_jpeg(figure: Figure, description: str, caption: str) -> Picture:
    """Its size is bounded however ragged the contours are."""
    stream = io.BytesIO()
    figure.savefig(stream, format="jpeg", dpi=130, pil_kwargs={"quality": 85, "subsampling": 0})
    return Picture(_data_uri("jpeg", stream), description, caption)


def _data_uri(kind: str, stream: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
