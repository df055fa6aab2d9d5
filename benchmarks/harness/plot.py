"""Results as an SVG picture: a panel for each table, with each median, its range and its goal."""

import math
from dataclasses import dataclass
from html import escape

from .results import Results, Row, Spread, Table, figure, summary
from .text import absence, printable, show_spread

WIDTH, MARGIN = 900, 16
LEFT, RIGHT = 200, 700
LINE = 18
# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
GOAL_COLOUR, GREY = "#d55e00", "#666"


@dataclass(frozen=True)
class Line:
    """One mark in a panel. Only the first of a case has its label."""

    label: str
    series: int
    found: Spread | None
    caption: str
    goal: float | None


@dataclass(frozen=True)
class Axis:
    """Logarithmic. A difference that noise made negative is drawn at the edge."""

    ticks: list[float]

    def x(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return LEFT + (RIGHT - LEFT) * math.log(max(value, low) / low) / math.log(high / low)


def _ratio_axis(values: list[float]) -> Axis:
    low, high = min([1, *values]) / 1.02, max([1, *values]) * 1.02
    if low >= 0.7 and high <= 1.4:
        return Axis([tenth / 10 for tenth in range(math.floor(low * 10), math.ceil(high * 10) + 1)])
    base = 2 if high / low < 256 else 10
    powers = range(math.floor(math.log(low, base)), math.ceil(math.log(high, base)) + 1)
    return Axis([float(base) ** power for power in powers])


def _amount_axis(values: list[float]) -> Axis:
    positive = [max(value, 0.01) for value in values] or [1]
    powers = range(math.floor(math.log10(min(positive))), math.floor(math.log10(max(positive))) + 2)
    return Axis([10.0**power for power in powers])


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" {style}>{escape(printable(words))}</text>'


def _stroke(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line {ends} stroke="{colour}" stroke-width="{width}"/>'


def _dot(x: float, y: float, series: int) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{COLOURS[series % len(COLOURS)]}"/>'


def _goal(x: float, y: float) -> str:
    return _stroke(x, y - 7, x, y + 7, GOAL_COLOUR, 2)


def _series(table: Table) -> list[str]:
    return [*table.subjects, *table.references] if table.measure == "absolute" else table.subjects


def _case_lines(table: Table, row: Row) -> list[Line]:
    lines: list[Line] = []
    for series, name in enumerate(_series(table)):
        found = figure(table, row, name)
        if found or absence(row, name):
            caption = show_spread(found) if found else f"{name}: {absence(row, name)}"
            lines.append(Line("" if lines else row.name, series, found, caption, None if lines else row.goal))
    return lines


def _mean_lines(table: Table) -> list[Line]:
    lines: list[Line] = []
    for series, name in enumerate(table.subjects):
        if found := summary(table, name):
            point = Spread(found.mean, found.mean, found.mean)
            lines.append(
                Line("" if lines else "geometric mean", series, point, f"{found.mean:.2f}", table.mean_goal)
            )
    return lines


def _mark(line: Line, axis: Axis, y: float) -> list[str]:
    label = line.label if len(line.label) <= 26 else "..." + line.label[-23:]
    shapes = [_text(LEFT - 12, y, label, 'text-anchor="end"'), _text(RIGHT + 16, y, line.caption)]
    if line.goal is not None:
        shapes.append(_goal(axis.x(line.goal), y))
    if line.found:
        colour = COLOURS[line.series % len(COLOURS)]
        shapes.append(_stroke(axis.x(line.found.low), y, axis.x(line.found.high), y, colour, 2))
        shapes.append(_dot(axis.x(line.found.median), y, line.series))
    return shapes


def _legend(table: Table, lines: list[Line], y: float) -> list[str]:
    shapes, x = [], float(LEFT)
    for series, name in enumerate(_series(table)):
        if any(line.series == series for line in lines):
            shapes += [_dot(x, y, series), _text(x + 10, y, name)]
            x += 36 + 7 * len(name)
    if any(line.goal is not None for line in lines):
        shapes += [_goal(x, y), _text(x + 8, y, "goal")]
    return shapes


def _panel(table: Table, top: float) -> tuple[list[str], float]:
    """Gives the shapes, and where they end."""
    groups = [
        group for group in (*(_case_lines(table, row) for row in table.rows), _mean_lines(table)) if group
    ]
    lines = [line for group in groups for line in group]
    values = [end for line in lines if line.found for end in (line.found.low, line.found.high)]
    values += [line.goal for line in lines if line.goal is not None]
    axis = _amount_axis(values) if table.measure == "absolute" else _ratio_axis(values)
    shapes = [
        _text(MARGIN, top, table.title, 'font-size="15" font-weight="bold"'),
        _text(MARGIN, top + LINE, f"{table.explanation()}. Medians and ranges.", f'fill="{GREY}"'),
        *_legend(table, lines, top + 2.3 * LINE),
    ]
    first = bottom = top + 3.2 * LINE
    for number, group in enumerate(groups):
        if number % 2 == 0:
            box = f'x="{MARGIN}" y="{bottom:.1f}" width="{WIDTH - 2 * MARGIN}" height="{len(group) * LINE}"'
            shapes.append(f'<rect {box} fill="#f4f4f4"/>')
        bottom += len(group) * LINE
    for tick in axis.ticks:
        is_par = tick == 1 and table.measure != "absolute"
        shapes.append(_stroke(axis.x(tick), first, axis.x(tick), bottom, "#000" if is_par else "#ccc"))
        shapes.append(_text(axis.x(tick), bottom + 10, f"{tick:.4g}", f'text-anchor="middle" fill="{GREY}"'))
    for number, line in enumerate(lines):
        shapes += _mark(line, axis, first + (number + 0.5) * LINE)
    return shapes, bottom + 2.6 * LINE


def render(results: Results) -> str:
    shapes: list[str] = []
    y = 1.4 * LINE
    for table in results.tables:
        panel, y = _panel(table, y)
        shapes += panel
    facts = [f"{name}: {value}" for name, value in results.conditions.items()]
    for fact in (*facts, "runtimes: " + ", ".join(results.runtimes)):
        shapes.append(_text(MARGIN, y, fact, f'font-size="11" fill="{GREY}"'))
        y += 14
    size = f'width="{WIDTH}" height="{y:.0f}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
