"""The chart of docs/performance.md."""
ROW, LEFT, WIDTH = 22, 130, 440


def draw(sections):
    """`sections` is {title: {tool: seconds}}. Each has a scale of its own."""
    parts, y = [], 0
    for title, times in sections.items():
        y += ROW + 8
        parts.append(f'<text x="8" y="{y - 6}" font-weight="bold">{title}, 1,000,000 rows</text>')
        for name, seconds in sorted(times.items(), key=lambda item: item[1]):
            length = seconds / max(times.values()) * WIDTH
            parts.append(f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{name}</text>'
                         f'<rect x="{LEFT}" y="{y + 2}" width="{length:.0f}" height="{ROW - 6}" '
                         f'fill="{"#0b7285" if name == "Tidemark" else "#adb5bd"}"/>'
                         f'<text x="{LEFT + length + 6:.0f}" y="{y + 14}">{seconds:.1f} s</text>')
            y += ROW
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 70}" height="{y + 10}" '
                      'font-family="sans-serif" font-size="13">', '<rect width="100%" height="100%" fill="white"/>',
                      *parts, "</svg>\n"])
