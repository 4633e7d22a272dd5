"""Draws ratios as an SVG bar chart, with a line at 1."""

from html import escape

ROW, LABELS, BARS, WIDTH = 16, 190, 380, 620


def ratio_chart(title: str, groups: dict[str, dict[str, float]]) -> str:
    """Each group has a heading, and a bar for each of its names."""
    scale = BARS / max(1, *(ratio for bars in groups.values() for ratio in bars.values()))
    shapes = [f'<text x="8" y="18" font-weight="bold">{escape(title)}</text>']
    y = 26
    for heading, bars in groups.items():
        y += ROW + 4
        shapes.append(f'<text x="8" y="{y}" font-weight="bold">{escape(heading)}</text>')
        for name, ratio in bars.items():
            y += ROW
            length = round(ratio * scale)
            colour = "#2b7bba" if ratio >= 1 else "#d1603d"
            shapes.append(
                f'<text x="16" y="{y}">{escape(name)}</text>'
                f'<rect x="{LABELS}" y="{y - 10}" width="{length}" height="12" fill="{colour}"/>'
                f'<text x="{LABELS + max(length, round(scale)) + 4}" y="{y}">{ratio:.2f}</text>'
            )
    shapes.append(f'<path d="M{LABELS + round(scale)} 44V{y + 6}" stroke="#222"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 14}" '
        'font-family="sans-serif" font-size="11">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
