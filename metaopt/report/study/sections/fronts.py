"""The trade-offs of an experiment with several objectives."""

from collections.abc import Iterator

from metaopt.report.front import axis_pairs, draw_front
from metaopt.report.study.blocks import DATA_NAMES, Block, Cell, Table, listed, score
from metaopt.report.study.drawing import add_legend, line_style, panels, picture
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
    alike = {n: s for n, s in searches.items() if s.front[0]["scored_on"] == dataset.validation}
    if alike:
        pairs = axis_pairs(next(iter(alike.values())).front[0]["scores"])
        figure, row = panels(len(pairs), height=3, share_y=False)
        lines = {
            title: draw_front(axes, [each["scores"] for each in search.front], *pair, **style)
            for axes, pair in zip(row, pairs, strict=True)
            for style, (title, search) in zip(
                map(line_style, range(len(alike))), alike.items(), strict=True
            )
        }
        add_legend(figure, lines)
        data = f" Scores are on {DATA_NAMES[dataset.validation]}, and optimistic."
        if others := [title for title in searches if title not in alike]:
            data += f" Not drawn, since scored on other data: {listed(others)}."
        yield picture("front", caption + data, figure)
    rows = [row for search in searches.values() for row in _rows(search)]
    yield Table("front", f"{caption} Of trials with equal scores, the first is listed.", rows)


def _rows(search: StoredSearch) -> Iterator[dict[str, Cell]]:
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
                    name: int(value) if name == FEATURES else score(value, is_optimistic=True)
                    for name, value in each["scores"].items()
                },
            }
