"""Draws ratios to a peer as an SVG bar chart."""

from html import escape

ROW, LABELS, UNIT, MARGIN = 18, 300, 320, 24


def bar_chart(ratios: dict[str, float]) -> str:
    width, height = LABELS + round(UNIT * max(ratios.values())) + 2 * MARGIN, ROW * len(ratios) + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" style="font: 12px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top, length = MARGIN + row * ROW, round(UNIT * ratio)
        colour = "#3b7dd8" if ratio >= 1 else "#d8913b"
        parts += [
            f'<text x="{LABELS - 8}" y="{top + 12}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABELS}" y="{top + 2}" width="{length}" height="{ROW - 4}" fill="{colour}"/>',
            f'<text x="{LABELS + 6}" y="{top + 13}" fill="white">{ratio:.2f}</text>',
        ]
    peer = LABELS + UNIT
    parts += [
        f'<line x1="{peer}" x2="{peer}" y1="{MARGIN - 4}" y2="{height - MARGIN + 4}" stroke="black"/>',
        f'<text x="{peer}" y="{MARGIN - 8}" text-anchor="middle">the peer</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
