"""The style that all plots share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

# The first seven stay apart for colour-blind readers.
COLOURS = ("#1f66b3", "#d9651e", "#169873", "#b5558f", "#d9a400", "#56b0e0", "#3b3f46", "#7d5bbe", "#8c5a3c")
GREY = "#8b929c"
_STYLE: Any = {
    "text.parse_math": False,  # a `$` in an id or a file name is a dollar sign
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9.5,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8eaee",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "figure.constrained_layout.hspace": 0.08,
    "figure.constrained_layout.wspace": 0.05,
    "savefig.dpi": 160,
}


@contextmanager
def plot(rows: int = 1, columns: int = 1, height: float = 3.2, width: float = 9.5) -> Iterator[Any]:
    """Yields (figure, flat list of axes). Draw inside the block, where the style holds.

    `height` is that of one row, in inches.
    """
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height * rows), layout="constrained")
        yield figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def as_png(figure: Figure) -> bytes:
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            # A log axis labels its ticks in TeX by default, which this style would print raw.
            if "LogFormatter" in type(axis.get_major_formatter()).__name__:
                axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
                axis.set_minor_formatter("")
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(image, format="png", metadata={"Software": None})
    return image.getvalue()
