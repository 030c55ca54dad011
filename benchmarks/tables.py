"""Results as Markdown tables."""

Row = dict[str, str]


def markdown(header: list[str], body: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])


def print_table(title: str, rows: list[Row]) -> None:
    print(f"\n{title}\n\n{markdown(list(rows[0]), [list(row.values()) for row in rows])}", flush=True)
