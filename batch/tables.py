"""Results as plain text, for standard output."""

from typing import Any

MEASURES = {
    "within_10cm": "within 10 cm",
    "precision": "precision",
    "accuracy": "accuracy",
    "part_accuracy": "part accuracy",
    "correspondence_5cm": "surface 5 cm",
}
TYPE_NAMES = {"1": "Type I (upright)", "2": "Type II (bent)", "3": "Type III (floor)"}


def score_rows(scores: dict[str, Any], group: str) -> list[list[str]]:
    """A heading, and a row of percentages for each member of `by_type` (and overall), `by_joint` or `by_source`."""
    named = scores[group]
    if group == "by_type":
        named = {"overall": scores["overall"]} | {TYPE_NAMES[key]: value for key, value in named.items()}
    keys = [key for key in MEASURES if any(key in measures for measures in named.values())]
    rows = [[name, *(f"{100 * each[key]:.1f}" if key in each else "-" for key in keys)] for name, each in named.items()]
    return [[group.removeprefix("by_"), *(MEASURES[key] for key in keys)], *rows]


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def scores_text(scores: dict[str, Any], groups: tuple[str, ...] = ("by_type", "by_joint", "by_source")) -> str:
    tables = [aligned(rows) for group in groups if len(rows := score_rows(scores, group)) > 1]
    return "\n\n".join([f"{scores['images']:,} images, method '{scores['method']}', in percent", *tables])


def facts_text(facts: dict[str, Any], indent: str = "") -> str:
    """Nested facts as indented `key: value` lines."""
    lines = []
    for key, value in facts.items():
        label = f"{indent}{key}:"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value, 1))
        if isinstance(value, dict) and value:
            lines += [label, facts_text(value, indent + "  ")]
        else:
            values = value if isinstance(value, list | tuple) else [value]
            words = [
                f"{each:.4g}" if isinstance(each, float) else str(each) for each in values if each not in (None, {})
            ]
            lines.append(f"{label} {', '.join(words) or '-'}")
    return "\n".join(lines)


def type_counts_text(counts: list[int]) -> str:
    return f"{sum(counts):,} poses (Type I {counts[0]:,}, Type II {counts[1]:,}, Type III {counts[2]:,})"
