"""Charts as inline SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from beam_ssj.reports.page import Html, tag

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8793a0"
_WIDTH, _HEIGHT = 720, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 700, 30, 275


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    logarithmic: bool = False

    @classmethod
    def of_counts(cls, title: str, counts: Sequence[float]) -> "Axis":
        """Makes a logarithmic axis from the whole powers of ten around the counts."""
        low = int(math.log10(max(1, min(counts, default=1))))
        high = max(low + 1, math.ceil(math.log10(max([1, *counts]))))
        return cls(title, 10**low, 10**high, logarithmic=True)

    def share(self, value: float) -> float:
        scale = (lambda each: math.log10(max(each, self.low))) if self.logarithmic else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def ticks(self) -> list[tuple[float, str]]:
        if self.logarithmic:
            powers = range(round(math.log10(self.low)), round(math.log10(self.high)) + 1)
            return [
                (10**power, f"{10**power:,}" if power < 7 else f"1e{power}") for power in powers
            ]
        values = [self.low + (self.high - self.low) * step / 5 for step in range(6)]
        return [(value, f"{value:.3g}") for value in values]


class Series(NamedTuple):
    name: str
    colour: str
    points: Sequence[tuple[float, float, str]]  # x, y, and what hovering shows
    is_line: bool = False


def plot(across: Axis, up: Axis, *series: Series) -> Html:
    def x(value: float) -> float:
        return round(_LEFT + across.share(value) * (_RIGHT - _LEFT), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - up.share(value) * (_BOTTOM - _TOP), 1)

    marks = []
    for value, label in up.ticks():
        marks.append(tag("path", d=f"M{_LEFT} {y(value)}H{_RIGHT}", stroke="#e3e7ec"))
        marks.append(tag("text", label, x=_LEFT - 8, y=y(value) + 4, text_anchor="end"))
    for value, label in across.ticks():
        marks.append(tag("text", label, x=x(value), y=_BOTTOM + 18, text_anchor="middle"))
    marks.append(
        tag("text", across.title, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6, text_anchor="middle")
    )
    marks.append(tag("text", up.title, x=0, y=14))
    legend_x = 150
    for name, colour, points, is_line in series:
        if is_line:
            path = " ".join(f"{x(a)},{y(b)}" for a, b, _ in points)
            marks.append(tag("polyline", points=path, fill="none", stroke=colour, stroke_width=2))
        else:
            marks += [
                tag("circle", tag("title", hint), cx=x(a), cy=y(b), r=4, fill=colour, opacity=0.85)
                for a, b, hint in points
            ]
        if name:
            marks.append(
                tag("text", "— " if is_line else "● ", name, x=legend_x, y=14, fill=colour)
            )
            legend_x += 30 + 7 * len(name)
    return _svg(f"{up.title} by {across.title}", _HEIGHT, marks)


def bars(title: str, rows: Sequence[tuple[str, int]], logarithmic: bool = False) -> Html:
    """Draws a labelled bar for each count."""
    lengths = [math.log1p(count) if logarithmic else count for _, count in rows]
    marks = []
    for number, ((label, count), length) in enumerate(zip(rows, lengths, strict=True)):
        width, top = round(440 * length / (max(lengths) or 1), 1), 24 * number
        marks.append(tag("text", label, x=132, y=top + 15, text_anchor="end"))
        marks.append(tag("rect", x=140, y=top + 2, width=width, height=18, fill=BLUE))
        marks.append(tag("text", f"{count:,}", x=146 + width, y=top + 15))
    return _svg(title, 24 * len(rows), marks)


def _svg(description: str, height: int, marks: list[Html]) -> Html:
    return tag("svg", *marks, viewBox=f"0 0 {_WIDTH} {height}", role="img", aria_label=description)
