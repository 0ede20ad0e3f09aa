"""The opening and the tables of ranks for several data sets."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaopt._utils.formatting import counted
from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.benchmark import (
    DEFAULTS,
    OPTIMISED,
    OWN_DEFAULT,
    STRATEGIES,
    Benchmark,
    Stages,
)
from metaopt.report.study.blocks import (
    BETTER,
    Answer,
    Block,
    Cell,
    Number,
    Picture,
    Table,
    listed,
    marked,
    p_value,
    probability,
    score,
    seeds_note,
    with_best,
)
from metaopt.report.study.conditions import caveats, division, few
from metaopt.report.study.drawing import label, narrow_figure
from metaopt.report.study.questions import LEVEL, contenders, units_needed
from metaopt.report.study.ranks import Ranking
from metaopt.report.study.unseen import Unseen
from metaopt.report.study.verdict import STAGES, significant_for
from metaopt.results.study import Dataset

_WHEN = {DEFAULTS: STAGES["defaults"], OPTIMISED: STAGES["optimised"]}


def answer(datasets: Sequence[Dataset]) -> Iterator[Block]:
    benchmark = Benchmark(datasets)
    found, picture = list(caveats(datasets)), None
    ranked = [unseen.dataset.name for unseen, _ in benchmark.complete]
    if left_out := [str(each.name) for each in datasets if each.name not in ranked]:
        found.append(f"The ranks leave out {few(left_out)}, for lack of a score.")
    gains = list(_gain_sentences(benchmark))
    if not benchmark.are_independent:
        headline = "No overall winner: each NP type has its own verdict"
        text = ["The NP types share their documents, so they are no independent data sets."]
    elif benchmark.rankings:
        (headline, text), picture = _between(benchmark), _diagram(benchmark)
        text += gains
    elif benchmark.gains:
        (name, against), gain = next(iter(benchmark.gains.items()))
        verb = {1: "beats", 0: "does not clearly beat", -1: "is worse than"}[gain.sign]
        headline, text = f"{name} {verb} {against}, over {len(ranked)} data sets", gains
    else:
        headline = "No overall winner: there is nothing to rank"
        text = [benchmark.unseen[0].why_untestable or "No two systems share several data sets."]
    yield Answer(headline, text, picture, found, division(datasets))


def _between(benchmark: Benchmark) -> tuple[str, list[str]]:
    stage, ranking = list(benchmark.rankings.items())[-1]
    when, (first, *others) = _WHEN.get(stage, ""), ranking.mean_ranks
    beaten = [n for n in others if ranking.differ(first, n) and ranking.pairs[first, n].is_ahead]
    close = [name for name in others if name not in beaten]
    ranks = listed(f"{name} {ranking.mean_ranks[name]:.2f}" for name in (first, others[0]))
    text = f"By the scores {benchmark.source}, the best mean ranks{when} are {ranks}"
    text += f" (Friedman {p_value(ranking.friedman[1])})." if ranking.friedman else "."
    if close:
        headline = f"No clear winner over {ranking.size} data sets"
        p = p_value(ranking.corrected[first, close[0]])
        text += f" {first} is not significantly ahead of {few(close)}"
        text += f" ({f'against {close[0]}, ' * (len(close) > 1)}corrected {p})."
        text += f" It beats {few(beaten)} significantly." if beaten else ""
        if ranking.size < (needed := units_needed(len(ranking.pairs))):
            text += f" It takes at least {needed} data sets for any difference to be significant."
    else:
        headline = f"{first} wins{when}, over {ranking.size} data sets"
        p = p_value(max(ranking.corrected[first, name] for name in others))
        text += f" {first} beats every other significantly (largest corrected {p})."
    sentences = [text]
    if (changes := benchmark.winner_changes) is not None:
        leader, *tied = benchmark.rankings[DEFAULTS].leaders
        if tied:
            start = f"At defaults, {few([leader, *tied])} share the best mean rank"
        elif leader in ranking.leaders:
            start = f"{leader} is also first at defaults"
        else:
            start = f"The ranking reverses: at defaults, {leader} has the best mean rank"
        sentences.append(
            f"{start}. Optimisation changes the best learner on {changes} of {ranking.size} data "
            f"sets{', as chance also can' * bool(changes)}."
        )
    return headline, sentences


def _gain_sentences(benchmark: Benchmark) -> Iterator[str]:
    for against in dict.fromkeys(of for _, of in benchmark.gains):
        gains = {name: gain for (name, of), gain in benchmark.gains.items() if of == against}
        means = [gain.mean for gain in gains.values()]
        ends = dict.fromkeys(f"{x:+.2f}".replace("-", "−") for x in (min(means), max(means)))
        words = "the defaults" if against == OWN_DEFAULT else f"the baseline, {against}"
        yield (
            f"Against {words}, the mean gain is {' to '.join(ends)} {benchmark.unit} "
            f"({significant_for({name: gain.sign for name, gain in gains.items()})})."
        )


def _diagram(benchmark: Benchmark) -> Picture:
    def draw() -> Figure:
        rankings = benchmark.rankings
        heights = [_first_name(r) + (len(r.scores) + 1) // 2 + 1.6 for r in rankings.values()]
        figure, grid = narrow_figure(0.23 * sum(heights) + 0.2, heights)
        for axes, (stage, ranking) in zip(grid, rankings.items(), strict=True):
            _draw_ranks(axes, ranking, GREY if stage == DEFAULTS else COLOURS[0])
            axes.set_title(f"Mean rank{_WHEN.get(stage, '')}", loc="center", fontweight="bold")
        return figure

    caption = (
        f"Critical-difference diagrams of the mean ranks over {len(benchmark.complete)} data sets, "
        f"by the scores {benchmark.source}; 1 is best. A thick bar joins those of which no two "
        f"differ significantly (Friedman, then Wilcoxon with Holm's correction, at {LEVEL})."
    )
    return Picture("critical-difference", caption, draw)


def _first_name(ranking: Ranking) -> float:
    """How many lines below the axis the names begin, to leave room for the bars."""
    return 0.9 + 0.45 * len(ranking.groups)


def _draw_ranks(axes: Axes, ranking: Ranking, colour: str) -> None:
    ranks, count = ranking.mean_ranks, len(ranking.scores)
    margin, half = 0.04 * (count - 1), (count + 1) // 2
    for place, (name, rank) in enumerate(ranks.items()):
        is_left = place < half
        y = _first_name(ranking) + (place if is_left else count - 1 - place)
        x = 1 - margin if is_left else count + margin
        axes.plot([rank, rank, x], [0, y, y], color=INK, lw=0.8, clip_on=False)
        text = f"{label(name)} ({rank:.2f})"
        side, x = ("right", x - margin / 2) if is_left else ("left", x + margin / 2)
        axes.text(x, y, text, ha=side, va="center")
    for number, group in enumerate(ranking.groups):
        ends = [ranks[group[0]] - margin / 3, ranks[group[-1]] + margin / 3]
        axes.plot(ends, [0.45 * (number + 1)] * 2, color=colour, lw=3.5, clip_on=False)
    axes.set(xlim=(1, count), ylim=(_first_name(ranking) + half - 0.5, 0), yticks=[])
    axes.set_xticks(range(1, count + 1))
    axes.xaxis.tick_top()
    for side, spine in axes.spines.items():
        spine.set_visible(side == "top")


def ranks(datasets: Sequence[Dataset]) -> Iterator[Block]:
    benchmark = Benchmark(datasets)
    if len(datasets) < 2 or not any(benchmark.names.values()):
        return
    caption = (
        f"The scores {benchmark.source}. The best of each group is bold, and {BETTER} marks a data "
        f"set's significant winner.{seeds_note(datasets[0])}"
    )
    rows = [
        _score_row(benchmark, *each)
        for each in zip(benchmark.unseen, benchmark.stages, strict=True)
    ]
    yield Table("datasets", caption, rows, groups=list(benchmark.names))
    if not benchmark.are_independent:
        return
    over = f"over {counted(len(benchmark.complete), 'data set')}, by the scores {benchmark.source}"
    if benchmark.rankings:
        caption = f"Mean ranks {over}; 1 is best. First counts the best scores, with ties."
        for stage, ranking in benchmark.rankings.items():
            if ranking.friedman:
                statistic, p = ranking.friedman
                caption += f" {stage}, Friedman's χ²({len(ranking.scores) - 1}) = {statistic:.2f}"
                caption += f", {p_value(p)}."
        if (changes := benchmark.winner_changes) is not None:
            caption += f" Optimisation changes the first learner on {counted(changes, 'data set')}."
        yield Table("ranks", caption, _rank_rows(benchmark), groups=list(benchmark.rankings))
    if rows := list(_test_rows(benchmark)):
        caption = (
            f"Two-sided Wilcoxon signed-rank tests {over}. Holm's p is corrected within each "
            f"question, and significant below {LEVEL}. Three or more differ only if "
            "Friedman's test is significant too."
        )
        yield Table("wilcoxon", caption, rows)


def _score_row(benchmark: Benchmark, unseen: Unseen, stages: Stages) -> dict[str, Cell]:
    scale, ranked = unseen.dataset.scale, list(unseen.ranked(contenders(unseen.dataset)[1]))
    is_clear = ranked[1:] and all(unseen.lead(ranked[0], each).sign > 0 for each in ranked[1:])
    row: dict[str, Cell] = {"Data set": unseen.dataset.name}
    judged = list(benchmark.rankings)[-1:]
    for stage, names in benchmark.names.items():
        cells = [
            marked(score(scale, unseen.score(system)), int(is_winner)) if system else None
            for system in map(stages[stage].get, names)
            for is_winner in [bool(is_clear) and system == ranked[0] and stage in judged]
        ]
        row |= zip((f"{stage} {name}" for name in names), with_best(scale, cells), strict=True)
    return row


def _rank_rows(benchmark: Benchmark) -> list[dict[str, Cell]]:
    rows: dict[str, dict[str, Cell]] = {}
    for name in (n for each in reversed(benchmark.rankings.values()) for n in each.mean_ranks):
        row = rows.setdefault(
            name, {"Strategy" if STRATEGIES in benchmark.rankings else "Learner": name}
        )
        for stage, ranking in benchmark.rankings.items():
            rank, firsts = ranking.mean_ranks.get(name), sum(name in w for w in ranking.winners)
            row[f"{stage} Mean rank"] = None if rank is None else Number(rank, f"{rank:.2f}")
            row[f"{stage} First"] = None if rank is None else firsts
    return list(rows.values())


def _test_rows(benchmark: Benchmark) -> Iterator[dict[str, Cell]]:
    tests = [
        (stage, *pair, test, ranking.corrected[pair], ranking.differ(*pair))
        for stage, ranking in benchmark.rankings.items()
        for pair, test in ranking.pairs.items()
    ]
    tests += [("Gain", *pair, g.test, g.p, g.p < LEVEL) for pair, g in benchmark.gains.items()]
    for question, first, second, test, p, differs in tests:
        yield {
            "Question": question,
            "First": first,
            "Second": second,
            "Wins": test.wins,
            "Ties": test.ties,
            "Losses": test.losses,
            "p": probability(test.p),
            "Holm's p": probability(p),
            "Significant": ("yes" if test.is_ahead else "yes, worse") if differs else "no",
        }
