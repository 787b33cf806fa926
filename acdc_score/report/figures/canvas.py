"""A matplotlib figure that is filled from the top and grows as it must, in the house style."""

import copy
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, BboxTransformTo, ScaledTranslation
from rich.cells import cell_len

from acdc_score.report.figures.styles import GREY, INK, Link, Symbol
from acdc_score.report.wording import printable

TEXT_PT, LINE_PT, EDGE_PT = 8, 9.8, 3
PT_PER_INCH = 72
_FONT = "DejaVu Sans"  # it comes with matplotlib
_IN_INK = "text.color", "lines.markeredgecolor"
_MOST_LABEL_PT, _MOST_LABEL_SHARE = 88, 0.37
_STYLE = {"font.size": TEXT_PT, "font.sans-serif": [_FONT, "Helvetica", "Arial"]}
_STYLES = "default", Path(__file__).with_name("figures.mplstyle"), _STYLE, dict.fromkeys(_IN_INK, INK)


class Canvas:
    """A figure under construction. Lengths are in points, from the top left corner.

    `height_pt` is where the next thing goes. If it `spells_missing_letters`, a letter that no installed font
    has is written as its code point.
    """

    def __init__(self, width_pt: float, spells_missing_letters: bool) -> None:
        self.figure, self.width_pt, self.height_pt = Figure(), width_pt, float(EDGE_PT)
        in_inches = Affine2D().scale(1 / PT_PER_INCH, -1 / PT_PER_INCH)
        from_top = ScaledTranslation(0, 1, BboxTransformTo(self.figure.bbox))
        self.points = in_inches + self.figure.dpi_scale_trans + from_top
        self.links: list[Link] = []  # a point's URL is `#link-` and its place here
        self._spells, self._boxes = spells_missing_letters, dict[Axes, tuple[float, float, float, float]]()
        self._left_pt, self.letter = 0.0, ""

    def panel(self, left_pt: float, width_pt: float, letter: str) -> "Canvas":
        """A canvas for a column of this one, from its present height on. Its title starts with the letter."""
        panel = copy.copy(self)
        panel.points = Affine2D().translate(left_pt, 0) + self.points
        panel._left_pt, panel.width_pt, panel.letter = left_pt, width_pt, letter
        return panel

    def wrapped(self, text: str, width_pt: float, size_pt: float = TEXT_PT) -> list[str]:
        """Breaks text into lines of that width. Nothing is cut off, as runs' names may differ anywhere."""
        text = printable(text)
        if self._spells:  # so that two names never look the same
            text = "".join(letter if _font_with(letter) else f"(U+{ord(letter):04X})" for letter in text)
        return textwrap.wrap(text, max(1, int(len(text) * width_pt / (text_width_pt(text, size_pt) or 1))))

    def write(self, lines: Sequence[str], left_pt: float, top_pt: float, **style: Any) -> float:
        """Writes lines of text, and returns the height at which they end."""
        for at, line in enumerate(lines, 1):
            needed = filter(None, map(_font_with, line)) if self._spells else ()
            fonts = list(dict.fromkeys(["sans-serif", *needed]))
            baseline_pt = top_pt + at * LINE_PT - 2.5
            self.figure.text(left_pt, baseline_pt, line, transform=self.points, family=fonts, **style)
        return top_pt + len(lines) * LINE_PT

    def write_upwards(self, lines: Sequence[str], right_pt: float, middle_pt: float) -> None:
        """Writes lines that run up the page, the last of them beside `right_pt`."""
        for at, line in enumerate(reversed(lines)):
            place = right_pt - at * LINE_PT - 2, middle_pt - LINE_PT + 2.5
            self.write([line], *place, rotation=90, rotation_mode="anchor", ha="center")

    def add_title(self, text: str) -> None:
        lines = self.wrapped(
            f"({self.letter}) {text}" if self.letter else text, self.width_pt - 2 * EDGE_PT, 9.5
        )
        self.height_pt = self.write(lines, EDGE_PT, self.height_pt + 1, size=8.8, weight="bold") + 1

    def add_note(self, text: str) -> None:
        lines = self.wrapped(text, self.width_pt - 2 * EDGE_PT)
        self.height_pt = self.write(lines, EDGE_PT, self.height_pt, color=GREY)

    def add_key(self, entries: Sequence[tuple[str, Symbol]]) -> None:
        """Adds a legend, with as many entries in a line as fit."""
        left_pt, top_pt = self.width_pt, self.height_pt
        for text, (colour, marker) in entries:
            lines = self.wrapped(text, self.width_pt - 2 * EDGE_PT - 9) or [""]
            if len(lines) > 1 or left_pt + 9 + text_width_pt(lines[0]) > self.width_pt - EDGE_PT:
                left_pt, top_pt = EDGE_PT, self.height_pt
            x, y = [left_pt + 3], [top_pt + 4.5]
            symbol = Line2D(x, y, marker=marker, ls="", ms=5, color=colour, transform=self.points)
            self.figure.add_artist(symbol)
            self.height_pt = self.write(lines, left_pt + 9, top_pt)
            left_pt += self.width_pt if len(lines) > 1 else 17 + text_width_pt(lines[0])

    def add_plot(self, x_title: str, y_title: str, height_pt: float, left_pt: float = 40) -> Axes:
        """Adds axes that reach from `left_pt` to the right margin."""
        top_pt = self.height_pt + 4
        axes = self.figure.add_axes((0, 0, 1, 1))
        n_ticks = min(5, max(2, int((self.width_pt - left_pt) / 28)))  # so that their labels never touch
        axes.xaxis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        # Fixed places spare matplotlib a third of its time, which it spends on measuring the ticks.
        axes.set_title("", y=1)
        axes.set_xlabel(x_title)
        axes.set_ylabel(y_title)
        axes.xaxis.set_label_coords((left_pt + self.width_pt - 12) / 2, top_pt + height_pt + 15, self.points)
        axes.yaxis.set_label_coords(EDGE_PT + 9, top_pt + height_pt / 2, self.points)
        self._boxes[axes] = self._left_pt + left_pt, top_pt, self.width_pt - left_pt - 12, height_pt
        self.height_pt = top_pt + height_pt + 26
        return axes

    def add_rows(self, x_title: str, labels: Sequence[str], row_pt: float) -> Axes:
        """A plot with a labelled row for each of y = 0, 1 and so on, the first at the top."""
        wrapped = [
            self.wrapped(label, min(_MOST_LABEL_PT, _MOST_LABEL_SHARE * self.width_pt)) for label in labels
        ]
        left_pt = EDGE_PT + 5 + max((text_width_pt(line) for lines in wrapped for line in lines), default=0)
        row_pt = max([row_pt, *(len(lines) * LINE_PT + 4 for lines in wrapped)])
        for at, lines in enumerate(wrapped):
            top_pt = self.height_pt + 4 + (at + 0.5) * row_pt - len(lines) * LINE_PT / 2
            self.write(lines, left_pt - 5, top_pt, ha="right")
        axes = self.add_plot(x_title, "", row_pt * len(labels), left_pt)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        return axes

    def add_points(
        self, axes: Axes, points: Sequence[tuple[float, float, Link]], series: Symbol, area_pt2: float = 13
    ) -> None:
        """Draws (x, y, link) points. In the report, each links to its patient in the viewer."""
        if points:
            xs, ys, links = zip(*points, strict=True)
            urls = [f"#link-{at}" for at in range(len(self.links), len(self.links) + len(links))]
            self.links += links
            paint: dict[str, Any] = {"marker": series.marker, "edgecolors": INK, "linewidths": 0.35}
            axes.scatter(xs, ys, area_pt2, series.colour, urls=urls, zorder=3, **paint)

    def finished(self) -> Figure:
        """The figure at its final size, with its plots in place."""
        width, height = self.width_pt, self.height_pt
        self.figure.set_size_inches(width / PT_PER_INCH, height / PT_PER_INCH)
        for axes, (left, top, plot_width, plot_height) in self._boxes.items():
            bottom = 1 - (top + plot_height) / height
            axes.set_position((left / width, bottom, plot_width / width, plot_height / height))
        return self.figure


def text_width_pt(text: str, size_pt: float = TEXT_PT) -> float:
    """A width that is enough for the text in DejaVu Sans, the widest font that may draw it."""
    n_narrow = sum(letter in " ijltfr.,:;-()/" for letter in text)
    n_wide = sum(letter in "mwMW%@" for letter in text)
    n_capitals = sum(map(str.isupper, text))
    return size_pt * (0.63 * cell_len(text) - 0.25 * n_narrow + 0.25 * n_wide + 0.12 * n_capitals)


@cache
def _font_with(letter: str) -> str | None:
    """The name of an installed font that has the letter, or None."""
    if letter.isascii():
        return _FONT
    fonts, code = font_manager.fontManager.ttflist, ord(letter)
    regular = (font for font in fonts if (font.style, font.weight) == ("normal", 400))
    for font in sorted(regular, key=lambda font: (font.name != _FONT, font.name, font.fname)):
        with suppress(OSError, RuntimeError):
            # The last resort has one box for all the letters of a script.
            if "Last Resort" not in font.name and font_manager.get_font(font.fname).get_char_index(code):
                return font.name
    return None


@contextmanager
def house_style(salt: str) -> Iterator[None]:
    """Applies our style. The salt keeps the ids in an SVG the same each time, and unlike another chart's."""
    with matplotlib.style.context([*_STYLES, {"svg.hashsalt": salt}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in SVG the reader's fonts draw it
        yield
