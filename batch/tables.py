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


def _members(scores: dict[str, Any], group: str) -> dict[str, dict[str, float]]:
    if group != "by_type":
        return scores[group]
    return {"overall": scores["overall"]} | {TYPE_NAMES[key]: value for key, value in scores[group].items()}


def score_rows(scores: dict[str, Any], group: str) -> list[list[str]]:
    """A heading, and a row of percentages for each member of `by_type` (and overall), `by_joint` or `by_source`."""
    named = _members(scores, group)
    keys = [key for key in MEASURES if any(key in measures for measures in named.values())]
    rows = [[name, *(f"{100 * each[key]:.1f}" if key in each else "-" for key in keys)] for name, each in named.items()]
    return [[group.removeprefix("by_"), *(MEASURES[key] for key in keys)], *rows]


def _side_by_side(heading: str, columns: dict[str, dict[str, float]]) -> list[list[str]]:
    """Percentages under each column's name. Each column after the first is followed by its change from the first."""
    (first_name, first), *others = columns.items()
    rows = [[heading, first_name, *(cell for name, _ in others for cell in (name, "change"))]]
    for key, start in first.items():
        rows.append([key, f"{100 * start:.1f}"])
        for _, values in others:
            share = values.get(key)
            rows[-1] += ["-", "-"] if share is None else [f"{100 * share:.1f}", f"{100 * (share - start):+z.1f}"]
    return rows


def comparison_tables(by_model: dict[str, Any]) -> dict[str, list[list[str]]]:
    """Models side by side, by title: every measure overall, then the share within 10 cm by type, source and joint."""
    overall = {
        name: {MEASURES[key]: value for key, value in scores["overall"].items()} for name, scores in by_model.items()
    }
    tables = {"All measures": _side_by_side("measure", overall)}
    for group in ("type", "source", "joint"):
        columns = {
            name: {member: each["within_10cm"] for member, each in _members(scores, f"by_{group}").items() if each}
            for name, scores in by_model.items()
        }
        if len(rows := _side_by_side(group, columns)) > 2:
            tables[f"Within 10 cm by {group}"] = rows
    return tables


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def scores_caption(scores: dict[str, Any]) -> str:
    return f"{scores['images']:,} images, method '{scores['method']}', in percent"


def scores_text(scores: dict[str, Any], groups: tuple[str, ...] = ("by_type", "by_joint", "by_source")) -> str:
    tables = [aligned(rows) for group in groups if len(rows := score_rows(scores, group)) > 1]
    return "\n\n".join([scores_caption(scores), *tables])


def comparison_text(by_model: dict[str, Any]) -> str:
    tables = [f"{title}\n{aligned(rows)}" for title, rows in comparison_tables(by_model).items()]
    return "\n\n".join([scores_caption(next(iter(by_model.values()))), *tables])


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
