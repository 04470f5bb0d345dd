"""Packs generated items into lines."""


def packed(items, width=96):
    """Return lines with as many of `items` on each as fit."""
    lines = []
    for item in items:
        if lines and len(lines[-1]) + 1 + len(item) <= width:
            lines[-1] += f" {item}"
        else:
            lines.append(item)
    return lines


def macro(head, items):
    return " \\\n    ".join([f"#define {head}", *packed(items, 94)]) + "\n"
