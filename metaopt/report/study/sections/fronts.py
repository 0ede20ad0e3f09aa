"""The trade-offs of an experiment with several objectives."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from metaopt.metrics.scale import SHARE, Scale
from metaopt.report.front import Scales, axis_pairs, draw_front
from metaopt.report.study.blocks import DATA_NAMES, Block, Cell, Picture, Table, listed, score
from metaopt.report.study.drawing import add_legend, line_style, panels
from metaopt.results.study import Dataset, StoredSearch
from metaopt.search.trial import FEATURES


def fronts(dataset: Dataset) -> Iterator[Block]:
    """Fronts cannot be averaged, so one repetition stands for all."""
    first = dataset.searches[0]
    searches = {
        f"{search.learner}, {search.strategy}": search
        for search in dataset.searches
        if search.repetition == first.repetition and search.front
    }
    if not searches:
        return
    which = f" of seed {first.seed}" + ("" if first.fold is None else " and the first outer fold")
    caption = (
        f"The front of each search{which}: the trials that no other beats in one objective "
        "without losing in another."
    )
    # A front on other data, such as that of MMST on its training data, cannot be compared.
    validated = [s for s in searches.values() if s.front[0]["scored_on"] == dataset.validation]
    scheme = validated[0].problem["validation"] if validated else None
    alike = {
        n: s for n, s in searches.items() if s in validated and s.problem["validation"] == scheme
    }
    stored, names = dataset.results["scales"], next(iter(searches.values())).front[0]["scores"]
    scales = {name: Scale(**stored[name]) if stored else SHARE for name in names}
    scales |= {next(iter(names)): dataset.scale}
    if alike:
        data = f" Scores are on {DATA_NAMES[dataset.validation]}, and optimistic."
        if others := [title for title in searches if title not in alike]:
            data += f" Not drawn, since scored on other data: {listed(others)}."
        yield Picture("front", caption + data, partial(_draw, alike, scales))
    rows = [row for search in searches.values() for row in _rows(search, scales)]
    yield Table("front", f"{caption} Of trials with equal scores, the first is listed.", rows)


def _draw(searches: dict[str, StoredSearch], scales: Scales) -> Figure:
    pairs, lines = axis_pairs(scales), {}
    figure, row = panels(len(pairs), height=3, share_y=False)
    for axes, pair in zip(row, pairs, strict=True):
        for number, (title, search) in enumerate(searches.items()):
            front = [each["scores"] for each in search.front]
            lines[title] = draw_front(axes, front, scales, *pair, **line_style(number))
    add_legend(figure, lines)
    return figure


def _rows(search: StoredSearch, scales: Scales) -> Iterator[dict[str, Cell]]:
    seen = set()
    for each in search.front:
        if (point := tuple(each["scores"].values())) not in seen:
            seen.add(point)
            yield {
                "Learner": search.learner,
                "Strategy": search.strategy,
                "Trial": each["trial"],
                "Scored on": each["scored_on"],
                **{
                    name: int(value)
                    if name == FEATURES
                    else score(scales[name], scales[name].value(value), is_optimistic=True)
                    for name, value in each["scores"].items()
                },
            }
