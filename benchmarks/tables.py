"""Markdown tables, printed row by row as the figures come."""


def print_rows(heading, rows):
    """`heading` has " | " between the names of its columns. Floats get three digits."""
    print(f"| {heading} |\n|---{'|---:' * heading.count(' | ')}|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print(flush=True)


def print_columns(title, columns):
    """`columns` has the cells under each heading, by the title of their row."""
    first, *_ = each = list(columns.values())
    print_rows(" | ".join([title, *columns]), ([row, *(cells[row] for cells in each)] for row in first))
