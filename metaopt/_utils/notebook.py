"""HTML for showing objects in a notebook. All text is escaped."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

# No colours but a grey that suits light and dark themes alike.
_CELL = "text-align:left;vertical-align:top;padding:.2em 1.2em .2em 0"
_ROW = "background:none;border-bottom:1px solid #8883"
_MOST_LINES = 200


def card(title: str, *parts: str) -> str:
    """A titled box of HTML parts. Its CSS classes keep MathJax from typesetting $…$."""
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em;overflow-x:auto">'
        f"<b>{escape(title)}</b>{''.join(parts)}</div>"
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = _row(_cell("th", heading) for heading in headings)
    return _table(head, *(_row(_cell("td", each) for each in row) for row in rows))


def facts(entries: Mapping[str, object]) -> str:
    return _table(*(_row([_cell("th", k), _cell("td", v)]) for k, v in entries.items()))


def listing(text: str) -> str:
    lines = text.splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES:,} more lines"]
    shown = escape("\n".join(lines))
    return f'<pre style="max-height:20em;overflow:auto">{shown}</pre>'


def folded(summary: str, part: str) -> str:
    return f'<details><summary style="cursor:pointer">{escape(summary)}</summary>{part}</details>'


def settings(values: Mapping[str, object], steps: Sequence[object] = ()) -> str:
    """A candidate's values and steps. The features are counted, being too many for a row each."""
    prefix = "features."
    features = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
    dropped = [name for name, is_used in features.items() if not is_used]
    shown = {name: value for name, value in values.items() if not name.startswith(prefix)}
    shown["features"] = f"{len(features) - len(dropped)} of {len(features)}"
    if steps:
        shown["weights"] = " > ".join(map(repr, steps))
    without = folded("Dropped features", listing("\n".join(dropped))) if dropped else ""
    return facts(shown) + without


def _table(*rows: str) -> str:
    return f'<table style="margin:.4em 0 .8em;border-collapse:collapse">{"".join(rows)}</table>'


def _row(cells: Iterable[str]) -> str:
    return f'<tr style="{_ROW}">{"".join(cells)}</tr>'


def _cell(tag: str, content: object) -> str:
    text = f"{content:.4g}" if isinstance(content, float) else str(content)
    unbroken = ";white-space:nowrap" if tag == "th" else ""
    return f'<{tag} style="{_CELL}{unbroken}">{escape(text)}</{tag}>'
