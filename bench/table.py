"""The one table that `make bench` ends with. In each row, less is better."""

_rows: list[tuple[str, ...]] = [("Job", "Sonde", "Peer", "", "Sonde / peer")]


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def add_row(job: str, unit: str, ours: float, peer: str, theirs: float) -> None:
    ratio = f"{ours / theirs:.2g}" if ours >= 0 < theirs else "-"
    _rows.append((job, f"{_rounded(ours)} {unit}", f"{_rounded(theirs)} {unit}", peer, ratio))


def print_table() -> None:
    if len(_rows) == 1:
        return
    widths = [max(map(len, column)) for column in zip(*_rows)]
    for row in (_rows[0], ["-" * width for width in widths], *_rows[1:]):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|")
