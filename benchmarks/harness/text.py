"""Results as tables of text, which are also Markdown."""

from statistics import median

from .results import Results, Row, Spread, Table, best_reference, figure, summary


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _amount(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show_spread(found: Spread) -> str:
    return f"{found.median:.2f} ({found.low:.2f} to {found.high:.2f})"


def absence(row: Row, contender: str) -> str:
    return "FAILED" if contender in row.errors else "stopped" if contender in row.stopped else ""


def _verdict(table: Table, value: float | None, goal: float | None) -> str:
    if goal is None:
        return ""
    return f"{goal:g}" + ("" if value is None else " met" if table.meets(value, goal) else " MISSED")


def _cells(table: Table, row: Row) -> list[str]:
    names = (*table.references, *table.subjects)
    times = [
        _amount(median(row.samples[name])) if name in row.samples else absence(row, name) for name in names
    ]
    figures = [figure(table, row, subject) for subject in table.subjects]
    return [
        row.name,
        *times,
        *(show_spread(found) if found else "" for found in figures),
        " ".join(f"{row.splits[name]:.0f}" for name in names if name in row.splits),
        (best_reference(table, row) or "") if len(table.references) > 1 else "",
        _verdict(table, figures[0].median if figures[0] else None, row.goal),
    ]


def _summary_lines(table: Table) -> list[list[str]]:
    summaries = [summary(table, subject) for subject in table.subjects]
    blank = [""] * (len(table.references) + len(table.subjects))

    def line(name: str, values: list[float | None], goal: float | None) -> list[str]:
        shown = ["" if value is None else f"{value:.2f}" for value in values]
        return [name, *blank, *shown, "", "", _verdict(table, values[0], goal)]

    if not any(summaries):
        return []
    lines = [line("geometric mean", [each.mean if each else None for each in summaries], table.mean_goal)]
    if table.worst_goal is not None:
        lines.append(line("worst", [each.worst if each else None for each in summaries], table.worst_goal))
    return lines


def _grid(header: list[str], body: list[list[str]]) -> list[str]:
    """Leaves out the columns that are empty."""
    columns = [
        [printable(cell).replace("|", "\\|") for cell in column]
        for column in zip(header, *body, strict=True)
        if any(column[1:])
    ]
    widths = [max(map(len, column)) for column in columns]
    lines = [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + " |"
        for cells in zip(*columns, strict=True)
    ]
    return [*lines[:1], "|" + "|".join("-" * (width + 2) for width in widths) + "|", *lines[1:]]


def _remarks(table: Table) -> list[str]:
    cases: dict[str, list[str]] = {}
    for row in table.rows:
        failures = [f"FAILED on {name}: {error}" for name, error in row.errors.items()]
        one_sided = [
            f"on {name} one thread did nearly all the work"
            + (", so the mean leaves this out" if name in table.subjects else "")
            for name in row.one_sided
        ]
        for remark in (*failures, *one_sided, *row.notes):
            cases.setdefault(remark, []).append(row.name)
    return [printable(f"- {', '.join(names)}: {remark}") for remark, names in cases.items()]


def _table(table: Table) -> list[str]:
    measure = "with its range" if table.measure == "absolute" else f"{table.measure} ratio"
    header = [
        "case",
        *(f"{name}, {table.unit}" for name in (*table.references, *table.subjects)),
        *(measure if len(table.subjects) == 1 else f"{name}: ratio" for name in table.subjects),
        "busiest thread, %",
        "best peer",
        "goal",
    ]
    body = [_cells(table, row) for row in table.rows] + _summary_lines(table)
    remarks = _remarks(table)
    heading = printable(f"{table.title}. {table.explanation()}.")
    return ["", heading, "", *_grid(header, body), *([""] if remarks else []), *remarks]


def preamble(results: Results) -> list[str]:
    lines = [f"{name}: {value}" for name, value in (*results.conditions.items(), *results.runtimes.items())]
    return [printable(line) for line in (*lines, *(f"skipped {line}" for line in results.skipped))]


def render(results: Results) -> str:
    return "\n".join([*preamble(results), *(line for table in results.tables for line in _table(table))])
