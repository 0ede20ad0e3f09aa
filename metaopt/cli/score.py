"""`metaopt score`: score a response against a key, and compare it with another response."""

import atexit
import gc
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from metaopt._utils.formatting import percent, text_table
from metaopt.cli.options import AsJson, Encoding, Key, Match, Singletons, SkipBroken, Zeros
from metaopt.errors import UserError

Figures = dict[str, dict[str, float]]  # by metric
_HEADINGS = {"recall": "Recall", "precision": "Precision", "f1": "F1", "score": "Score"}


def score(
    key: Key,
    response: Annotated[str, Argument(help="The chains to score, in any format.")],
    metric: Annotated[
        list[str] | None,
        Option(help="A name or an import path; repeat for several. Default: the standard seven."),
    ] = None,
    match: Match = "exact",
    singletons: Singletons = "keep",
    zeros: Zeros = "dependent",
    beta: Annotated[float, Option(help="Also give Fβ; above 1 favours recall.")] = 1.0,
    against: Annotated[
        str | None, Option(help="Another response: test the difference for significance.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The seed of the significance test.")] = 0,
    per_document: Annotated[
        bool, Option("--per-document", help="Also score each document.")
    ] = False,
    skip_broken: SkipBroken = False,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score a response against a key."""
    gc.disable()  # scoring makes no reference cycles, and collection takes a fifth of the time
    atexit.register(gc.freeze)  # skips the collection at exit

    from metaopt.corpus import Document, locate, read_corpus
    from metaopt.metrics import Counts, Matching, compare, counts_of, significance
    from metaopt.metrics.scoring import choose_metrics, figures, signature

    matching = Matching(match, singletons, zeros)
    if any({".", ":"} & set(name) for name in metric or ()):
        sys.path.append(str(Path.cwd()))  # last, so that a module here shadows nothing
    metrics = choose_metrics(metric or None, beta)
    if per_document and (whole := [m.name for m in metrics if not m.per_document]):
        raise UserError(f"the metric {whole[0]!r} scores whole corpora. Leave out --per-document.")

    def read(path: str) -> list[Document]:
        return read_corpus(locate(path, Path()), skip_broken=skip_broken, encoding=encoding)

    keys = read(key)

    def count(path: str) -> list[Counts]:
        comparison = compare(keys, keys if path == key else read(path), matching)
        return [counts_of(m, comparison) for m in metrics]

    counts = count(response)
    scores = figures(metrics, counts)
    result: dict[str, Any] = {**scores, "signature": signature(matching, beta)}
    tables = [_scores_table(scores)]
    if against is not None:
        result["against"] = {
            m.name: {"other": m.score(other.sum(axis=0))}
            | asdict(significance(m, own, other, seed=seed))
            for m, own, other in zip(metrics, counts, count(against), strict=True)
        }
        tables.append(f"{response} minus {against}\n{_differences_table(result['against'])}")
    if per_document:
        result["documents"] = {
            document.name: figures(metrics, [rows[d : d + 1] for rows in counts])
            for d, document in enumerate(keys)
        }
        tables.insert(0, _documents_table(result["documents"], [m.name for m in metrics]))
    print(json.dumps(result, indent=2) if as_json else "\n\n".join([*tables, result["signature"]]))


def _scores_table(scores: Figures) -> str:
    shown = list(dict.fromkeys(name for details in scores.values() for name in details))
    columns = [name for name in _HEADINGS if name in shown]
    columns += [name for name in shown if name not in _HEADINGS]
    rows = [[m, *(percent(details.get(c)) for c in columns)] for m, details in scores.items()]
    return text_table(["Metric", *(_HEADINGS.get(c, c) for c in columns)], rows)


def _differences_table(tests: Figures) -> str:
    rows = [
        [
            name,
            percent(test["other"]),
            f"{100 * test['difference']:+.2f}",
            f"[{100 * test['low']:+.2f}, {100 * test['high']:+.2f}]",
            f"{test['p']:.4f}",
        ]
        for name, test in tests.items()
    ]
    return text_table(["Metric", "Other", "Difference", "95% interval", "p"], rows)


def _documents_table(documents: dict[str, Figures], names: list[str]) -> str:
    rows = [
        [document, *(percent(own.get("score", own.get("f1"))) for own in scores.values())]
        for document, scores in documents.items()
    ]
    return text_table(["Document", *names], rows)
