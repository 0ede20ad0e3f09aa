"""`metaopt score`: score responses against a key, and compare them."""

import gc
import json
import sys
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from metaopt._utils.formatting import percent, text_table
from metaopt.cli.options import AsJson, Encoding, Key, Match, Singletons, SkipBroken, Zeros
from metaopt.errors import UserError

if TYPE_CHECKING:
    from metaopt.metrics import Counts, Metric, Scale

Figures = dict[str, dict[str, float]]  # by metric
_HEADINGS = {"recall": "Recall", "precision": "Precision", "f1": "F1", "score": "Score"}


def score(
    key: Key,
    responses: Annotated[
        list[str],
        Argument(metavar="RESPONSE...", help="The chains to score, in any format."),
    ],
    metric: Annotated[
        list[str] | None,
        Option(help="A name or an import path; repeat for several. Default: the standard seven."),
    ] = None,
    match: Match = "exact",
    singletons: Singletons = "keep",
    zeros: Zeros = "dependent",
    beta: Annotated[float, Option(help="Also give Fβ; above 1 favours recall.")] = 1.0,
    against: Annotated[
        str | None,
        Option(help="A baseline to test each response against. Default: one another, if several."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The seed of the significance test.")] = 0,
    per_document: Annotated[
        bool, Option("--per-document", help="Also score each document.")
    ] = False,
    skip_broken: SkipBroken = False,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score responses against a key, and test their differences."""
    gc.disable()  # scoring makes no reference cycles, and collection takes a fifth of the time

    from metaopt.corpus import Document, locate, read_corpus
    from metaopt.metrics import Matching, compare, counts_of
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

    def count(path: str) -> "list[Counts]":
        comparison = compare(keys, keys if path == key else read(path), matching)
        return [counts_of(m, comparison) for m in metrics]

    responses, scales = list(dict.fromkeys(responses)), {m.name: m.scale for m in metrics}
    counts = {path: count(path) for path in dict.fromkeys(filter(None, [*responses, against]))}
    scores = {path: figures(metrics, counts[path]) for path in responses}
    found: dict[str, dict[str, Any]] = {path: dict(own) for path, own in scores.items()}
    tables = []
    for path in responses if per_document else ():
        found[path]["documents"] = documents = {
            document.name: figures(metrics, [rows[d : d + 1] for rows in counts[path]])
            for d, document in enumerate(keys)
        }
        tables.append(f"{path}\n" * (len(responses) > 1) + _table("Document", documents, scales))
    if len(responses) == 1:
        result = found[responses[0]]
        tables.append(_details_table(scores[responses[0]], scales))
    else:
        result = {"responses": found}
        tables.append(_table("Response", scores, scales))
    pairs = [(path, against) for path in responses] if against else [*combinations(responses, 2)]
    tests = [
        test
        for place, each in enumerate(metrics)
        if (metric or len(responses) == 1 or each.name == "conll")
        and (against or each.per_document)
        for test in _tests(each, {path: own[place] for path, own in counts.items()}, pairs, seed)
    ]
    if tests:
        tables.append(_tests_table(tests, scales, are_several=len(responses) > 1))
        if len(responses) > 1:
            result["comparisons"] = tests
        else:
            keep = ("other", "difference", "low", "high", "p")
            result["against"] = {test["metric"]: {k: test[k] for k in keep} for test in tests}
    result["signature"] = signature(matching, beta)
    print(json.dumps(result, indent=2) if as_json else "\n\n".join([*tables, result["signature"]]))


def _tests(
    metric: "Metric", counts: Mapping[str, "Counts"], pairs: Sequence[tuple[str, str]], seed: int
) -> list[dict[str, Any]]:
    """Each difference is one of values, so a lower loss gives a negative one."""
    from metaopt.metrics.significance import holm, significance

    found = [significance(metric, counts[one], counts[other], seed=seed) for one, other in pairs]
    value = metric.scale.value
    return [
        {
            "first": first,
            "second": second,
            "metric": metric.name,
            "other": metric.value(counts[second].sum(axis=0)),
            "difference": value(test.difference),
            **dict(zip(("low", "high"), sorted(map(value, (test.low, test.high))), strict=True)),
            "p": test.p,
            "p_holm": corrected,
        }
        for (first, second), test, corrected in zip(
            pairs, found, holm([each.p for each in found]), strict=True
        )
    ]


def _details_table(scores: Figures, scales: Mapping[str, "Scale"]) -> str:
    shown = list(dict.fromkeys(name for details in scores.values() for name in details))
    columns = [name for name in _HEADINGS if name in shown]
    columns += [name for name in shown if name not in _HEADINGS]

    def cell(metric: str, name: str) -> str:
        is_share = name in _HEADINGS and name != "score"
        return (percent if is_share else scales[metric].format)(scores[metric].get(name))

    rows = [[_name(m, scales), *(cell(m, name) for name in columns)] for m in scores]
    return text_table(["Metric", *(_HEADINGS.get(c, c) for c in columns)], rows)


def _table(heading: str, scores: Mapping[str, Figures], scales: Mapping[str, "Scale"]) -> str:
    rows = [
        [name, *(scales[m].format(own.get("score", own.get("f1"))) for m, own in each.items())]
        for name, each in scores.items()
    ]
    return text_table([heading, *(_name(metric, scales) for metric in scales)], rows)


def _tests_table(
    tests: Sequence[Mapping[str, Any]], scales: Mapping[str, "Scale"], are_several: bool
) -> str:
    def row(test: Mapping[str, Any]) -> dict[str, str]:
        scale = scales[test["metric"]]
        ends = sorted([test["low"], test["high"]], reverse=scale.factor < 0)
        size, low, high = (
            ("" if text.startswith("-") else "+") + text
            for text in map(scale.format, [test["difference"], *ends])
        )
        return {
            **({"First": test["first"], "Second": test["second"]} if are_several else {}),
            "Metric": _name(test["metric"], scales),
            **({} if are_several else {"Other": scale.format(test["other"])}),
            "Difference": size,
            "95% interval": f"[{low}, {high}]",
            "p": f"{test['p']:.4f}",
            **({"Holm's p": f"{test['p_holm']:.4f}"} if are_several else {}),
        }

    rows = list(map(row, tests))
    title = "First minus second" if are_several else "{first} minus {second}".format(**tests[0])
    table = text_table([*rows[0]], [[*each.values()] for each in rows], 3 if are_several else 1)
    return f"{title}\n{table}"


def _name(metric: str, scales: Mapping[str, "Scale"]) -> str:
    return scales[metric].heading(metric).replace(" in percent", "")
