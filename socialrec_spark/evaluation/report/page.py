"""A report as a list of parts, rendered as HTML or Markdown. All that is given to it is plain text."""

import base64
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal

import jinja2
from matplotlib.figure import Figure

from socialrec_spark.evaluation.report.plots import as_png

Tone = Literal["", "good", "bad", "muted", "strong"]


@dataclass(frozen=True)
class Cell:
    """A table's value with a tone, and a `note` in smaller type, such as an interval."""

    value: Any
    tone: Tone = ""
    note: str = ""


class Page:
    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle = title, subtitle
        self._parts: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def text(self, text: str) -> None:
        self._add("text", text=text)

    def note(self, text: str) -> None:
        """Small print."""
        self._add("note", text=text)

    def finding(self, text: str, tone: Tone = "") -> None:
        """A sentence that stands out."""
        self._add("finding", text=text, tone=tone)

    def facts(self, facts: Mapping[str, Any]) -> None:
        """A few headline numbers, by name."""
        self._add("facts", facts=[(name, shown(value)) for name, value in facts.items()])

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[Any]], caption: str = "", digits: int = 4
    ) -> None:
        """A value is text, a number, None or a `Cell`. Columns that hold numbers are set to the right."""
        cells = [[value if isinstance(value, Cell) else Cell(value) for value in row] for row in rows]
        numeric = [any(_is_number(row[at].value) for row in cells) for at in range(len(header))]
        cells = [[replace(cell, value=shown(cell.value, digits)) for cell in row] for row in cells]
        self._add("table", header=header, rows=cells, numeric=numeric, caption=caption)

    def figure(self, figure: Figure, caption: str) -> None:
        self._add("figure", png=base64.b64encode(as_png(figure)).decode(), caption=caption)

    def html(self) -> str:
        return self._render("page.html.j2", autoescape=True)

    def markdown(self) -> str:
        """Without the figures."""
        return self._render("page.md.j2", finalize=_escaped_for_markdown)

    def _add(self, kind: str, **content: Any) -> None:
        self._parts.append({"kind": kind, **content})

    def _render(self, template: str, **escaping: Any) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            **escaping,
        )
        return templates.get_template(template).render(
            title=self.title, subtitle=self.subtitle, parts=self._parts
        )


def shown(value: Any, digits: int = 4) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:,.{digits}f}" if math.isfinite(value) else "–"
    return "–" if value is None else str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or bool(re.fullmatch(r"[+-]?[\d,.]+%", str(value)))


def _escaped_for_markdown(value: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&])", r"\\\1", " ".join(str(value).split()))
