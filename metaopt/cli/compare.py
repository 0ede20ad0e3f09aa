"""`metaopt compare`: what one response fixes and breaks against another."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from metaopt._utils.files import write_text
from metaopt._utils.formatting import counted, percent, text_table
from metaopt.cli.options import (
    AsJson,
    Encoding,
    Key,
    Match,
    Overwrite,
    Singletons,
    SkipBroken,
    Zeros,
    keeping,
    refuse_to_overwrite,
)
from metaopt.errors import UserError

_GROUPINGS = {"by_type": "Type", "by_link": "Link", "by_distance": "Sentences back"}


def compare(
    key: Key,
    response: Annotated[str, Argument(help="The chains of the system to judge, in any format.")],
    other: Annotated[str, Argument(help="The chains of the system to compare it with.")],
    out: Annotated[
        Path | None, Option(help="Also write an .html page, with examples and documents.")
    ] = None,
    match: Match = "exact",
    singletons: Singletons = "keep",
    zeros: Zeros = "dependent",
    skip_broken: SkipBroken = False,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    overwrite: Overwrite = False,
) -> None:
    """Show what one response fixes and breaks against another."""
    from metaopt.corpus import locate, read_corpus
    from metaopt.metrics import Matching
    from metaopt.report.resolved.changes import conll_scores, find_cases, summarise
    from metaopt.report.resolved.changes_page import changes_to_html

    matching, names = Matching(match, singletons, zeros), (key, response, other)
    files = [locate(name, Path()) for name in names]
    if out is not None:
        if out.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"{out}: --out writes a page. End the name in .html, or use --json.")
        refuse_to_overwrite(out, [file for side in files for file in side])
    keys, responses, others = (
        read_corpus(side, skip_broken=skip_broken, encoding=encoding) for side in files
    )
    cases = find_cases(keys, responses, others, matching)
    summary = summarise(cases, keys, matching)
    summary["conll"] = conll_scores(keys, responses, others, matching)
    if out is not None:
        with keeping(out, overwrite):
            write_text(out, changes_to_html(cases, summary, names))
    print(json.dumps(summary, indent=2) if as_json else _as_text(summary, response, other))


def _as_text(summary: Mapping[str, Any], response: str, other: str) -> str:
    conll = summary["conll"]
    test = f" (p = {conll['p']:.4f})" if "p" in conll else ""
    opening = (
        f"Against {other}, {response} fixes {counted(summary['fixed'], 'mention')} and breaks "
        f"{summary['broken']:,}, of {summary['mentions']:,}.\n"
        f"Its CoNLL score is {percent(conll['response'])}, against {percent(conll['other'])}{test}."
    )
    tables = [_groups_table(heading, summary[name]) for name, heading in _GROUPINGS.items()]
    errors = [[name, *map(str, counts.values())] for name, counts in summary["errors"].items()]
    tables.append(text_table(["Error", "Response", "Other"], errors))
    return "\n\n".join([opening, *tables, summary["signature"]])


def _groups_table(heading: str, groups: Mapping[str, Any]) -> str:
    rows = [
        [
            name,
            *(str(group[count]) for count in ("mentions", "fixed", "broken")),
            *(percent(group[share]) for share in ("response_recall", "other_recall")),
        ]
        for name, group in groups.items()
        if group["mentions"]
    ]
    return text_table([heading, "Mentions", "Fixed", "Broken", "Recall", "Other's recall"], rows)
