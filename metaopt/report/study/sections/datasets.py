"""The opening and the rank statistics for several data sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from matplotlib.axes import Axes

from metaopt._utils.formatting import counted
from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import (
    Answer,
    Block,
    Cell,
    Number,
    Picture,
    Table,
    difference,
    listed,
    p_value,
    probability,
    score,
    seeds_note,
)
from metaopt.report.study.conditions import caveats, few
from metaopt.report.study.drawing import label, narrow_figure, picture
from metaopt.report.study.paired import LEVEL, holm, units_needed
from metaopt.report.study.ranks import Ranking, SignedRanks
from metaopt.report.study.sections.answer import contenders, leads, significant_for, verdict
from metaopt.report.study.unseen import Unseen
from metaopt.results.study import Dataset

DEFAULTS, OPTIMISED = "At defaults", "Optimised"


@dataclass(frozen=True)
class Benchmark:
    """The learners' unseen scores on several data sets."""

    datasets: Sequence[Dataset]

    @cached_property
    def unseen(self) -> list[Unseen]:
        return [Unseen(dataset) for dataset in self.datasets]

    @property
    def source(self) -> str:
        return self.unseen[0].source

    @cached_property
    def by_dataset(self) -> dict[str | None, dict[str, dict[str, float]]]:
        """The scores by data set, stage and learner."""
        found = {}
        for unseen in self.unseen:
            stages = {DEFAULTS: unseen.dataset.defaults, OPTIMISED: unseen.dataset.optimised}
            found[unseen.dataset.name] = {
                stage: {name: each.score for name, each in unseen.estimates(systems).items()}
                for stage, systems in stages.items()
            }
        return found

    @cached_property
    def learners(self) -> dict[str, list[str]]:
        """The learners that have a score on some data set, by stage."""
        names = dict.fromkeys(name for each in self.datasets for name in each.learners)
        return {
            stage: [n for n in names if any(n in own[stage] for own in self.by_dataset.values())]
            for stage in (DEFAULTS, OPTIMISED)
        }

    @cached_property
    def complete(self) -> list[str | None]:
        """The data sets with all of those scores. Only they can be ranked."""
        return [
            name
            for name, own in self.by_dataset.items()
            if all(len(own[stage]) == len(names) for stage, names in self.learners.items())
        ]

    @cached_property
    def scores(self) -> dict[str, dict[str, list[float]]]:
        return {
            stage: {n: [self.by_dataset[each][stage][n] for each in self.complete] for n in names}
            for stage, names in self.learners.items()
            if len(self.complete) > 1
        }

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        return {stage: Ranking(own) for stage, own in self.scores.items() if len(own) > 1}

    @cached_property
    def gains(self) -> dict[str, tuple[float, SignedRanks, float]]:
        """Each learner's mean gain from optimisation, its test, and the corrected p-value."""
        before, after = self.scores.get(DEFAULTS, {}), self.scores.get(OPTIMISED, {})
        changes = {
            name: [new - old for new, old in zip(own, before[name], strict=True)]
            for name, own in after.items()
            if name in before
        }
        tests = [SignedRanks.of(own) for own in changes.values()]
        parts = map(fmean, changes.values()), tests, holm([test.p for test in tests])
        return dict(zip(changes, zip(*parts, strict=True), strict=True))

    @cached_property
    def winner_changes(self) -> int | None:
        """On how many data sets no learner has the highest score at both stages."""
        if len(self.rankings) < 2 or self.learners[DEFAULTS] != self.learners[OPTIMISED]:
            return None
        before, after = (ranking.winners for ranking in self.rankings.values())
        return sum(old.isdisjoint(new) for old, new in zip(before, after, strict=True))

    @property
    def are_independent(self) -> bool:
        return bool(
            self.datasets[0].results["settings"]["data"].get("np_types", "together") == "together"
        )


def answer(datasets: Sequence[Dataset]) -> Iterator[Block]:
    benchmark = Benchmark(datasets)
    found = list(caveats(datasets))
    if left_out := [str(name) for name in benchmark.by_dataset if name not in benchmark.complete]:
        found.append(f"The ranks leave out {few(left_out)}, for lack of a score.")
    if not benchmark.are_independent:
        why = "The NP types share their documents, so they are not tested as independent data sets."
        yield Answer("No overall winner: each NP type has its own verdict", [why], None, found)
    elif benchmark.rankings:
        yield Answer(*_between_learners(benchmark), _diagram(benchmark), found)
    elif benchmark.gains:
        yield Answer(*_against_defaults(benchmark), None, found)
    else:
        why = benchmark.unseen[0].why_untestable or "No two systems share several data sets."
        yield Answer("No overall winner: there is nothing to rank", [why], None, found)
    caption = (
        f"The verdict on each data set, from the scores {benchmark.source}. First has the highest "
        "score, and its lead is over the second. Tests are corrected within each data set, not "
        "across them."
    )
    yield Table("overview", caption, [_verdict_row(each) for each in benchmark.unseen])


def _between_learners(benchmark: Benchmark) -> tuple[str, list[str]]:
    stage, ranking = list(benchmark.rankings.items())[-1]
    when = "after optimisation" if stage == OPTIMISED else "at defaults"
    first, *others = ranking.mean_ranks
    beaten = [n for n in others if ranking.differ(first, n) and ranking.pairs[first, n].is_ahead]
    close = [name for name in others if name not in beaten]
    ranks = listed(f"{name} {ranking.mean_ranks[name]:.2f}" for name in (first, others[0]))
    text = f"By the scores {benchmark.source}, the best mean ranks {when} are {ranks}"
    text += f" (Friedman {p_value(ranking.friedman[1])})." if ranking.friedman else "."
    if close:
        headline = f"No clear winner over {ranking.size} data sets"
        p = p_value(ranking.corrected[first, close[0]])
        text += f" {first} is not significantly ahead of {few(close)}"
        text += f" (against {close[0]}, corrected {p})."
        if ranking.size < (needed := units_needed(len(ranking.pairs))):
            text += f" It takes at least {needed} data sets for any difference to be significant."
    else:
        headline = f"{first} wins {when}, over {ranking.size} data sets"
        p = p_value(max(ranking.corrected[first, name] for name in others))
        text += f" {first} beats every other learner significantly (largest corrected {p})."
    sentences = [text]
    if (changes := benchmark.winner_changes) is not None:
        leader = next(iter(benchmark.rankings[DEFAULTS].mean_ranks))
        sentences.append(
            f"At defaults, {leader} has the best mean rank. Optimisation changes the learner with "
            f"the highest score on {changes} of {ranking.size} data sets."
            + (" Chance can do that too." if changes else "")
        )
    if gains := benchmark.gains:
        sizes = [size for size, _, _ in gains.values()]
        ends = dict.fromkeys(difference(size).text for size in (min(sizes), max(sizes)))
        sure = {n: 1.0 if test.is_ahead else -1.0 for n, (_, test, p) in gains.items() if p < LEVEL}
        by_dataset = zip(*benchmark.scores[DEFAULTS].values(), strict=True)
        gap = fmean(max(own) - min(own) for own in by_dataset)
        sentences.append(
            f"On average, tuning changes a learner's score by {' to '.join(ends)} points "
            f"({significant_for(sure)}), and the learners at defaults span "
            f"{100 * gap:.2f}."
        )
    return headline, sentences


def _against_defaults(benchmark: Benchmark) -> tuple[str, list[str]]:
    learner, (size, test, p) = next(iter(benchmark.gains.items()))
    count = len(benchmark.complete)
    text = (
        f"Optimisation changes the score {benchmark.source} by {difference(size).text} points on "
        f"average. It gains on {test.wins} data sets and loses on {test.losses} (Wilcoxon "
        f"{p_value(p)})."
    )
    if count < (needed := units_needed(1)):
        text += f" It takes at least {needed} data sets for that to be significant."
    if p >= LEVEL:
        return f"No clear gain from optimising {learner}, over {count} data sets", [text]
    verb = "improves" if test.is_ahead else "harms"
    return f"Optimisation significantly {verb} {learner}, over {count} data sets", [text]


def _verdict_row(unseen: Unseen) -> dict[str, Cell]:
    dataset, systems = unseen.dataset, contenders(unseen)
    first, found = None, next(iter(unseen.gains().values()), None)
    if len(systems) > 1:
        first, over = leads(unseen, systems)
        found = next(iter(over.values()))
    before = unseen.estimates(dataset.defaults) if first and len(dataset.optimised) > 1 else {}
    headline = verdict(unseen)[0]
    return {
        "Data set": dataset.name,
        "Verdict": headline.partition(":")[0] if headline.startswith("No ") else headline,
        "First at defaults": next(iter(before), None),
        "First": first,
        "Lead": difference(found.size) if found and first else None,
        "Gain": difference(found.size) if found and not first else None,
        "Holm's p": probability(found.p) if found and found.p is not None else None,
    }


def _diagram(benchmark: Benchmark) -> Picture:
    rankings = benchmark.rankings
    heights = [_first_name(each) + (len(each.scores) + 1) // 2 + 1.6 for each in rankings.values()]
    figure, grid = narrow_figure(0.23 * sum(heights) + 0.2, heights)
    for axes, (stage, ranking) in zip(grid, rankings.items(), strict=True):
        _draw_ranks(axes, ranking, COLOURS[0] if stage == OPTIMISED else GREY)
        axes.set_title(f"Mean rank, {stage.lower()}", loc="center", fontweight="bold")
    caption = (
        f"Critical-difference diagrams of the mean ranks over {len(benchmark.complete)} data sets, "
        f"by the scores {benchmark.source}; 1 is best. A thick bar joins learners of which no two "
        f"differ significantly (Friedman, then Wilcoxon with Holm's correction, at {LEVEL})."
    )
    return picture("critical-difference", caption, figure)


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
    if len(datasets) < 2 or not any(benchmark.learners.values()):
        return
    caption = f"Each learner's score {benchmark.source}, in percent." + seeds_note(datasets[0])
    yield Table("datasets", caption, _score_rows(benchmark), groups=(DEFAULTS, OPTIMISED))
    if not benchmark.are_independent:
        return
    over = f"over {counted(len(benchmark.complete), 'data set')}, by the scores {benchmark.source}"
    if benchmark.rankings:
        caption = f"Mean ranks {over}; 1 is best. First counts the highest scores, with ties."
        for stage, ranking in benchmark.rankings.items():
            if ranking.friedman:
                statistic, p = ranking.friedman
                caption += f" {stage}, Friedman's χ²({len(ranking.scores) - 1}) = {statistic:.2f}"
                caption += f", {p_value(p)}."
        if (changes := benchmark.winner_changes) is not None:
            caption += f" Optimisation changes the first learner on {counted(changes, 'data set')}."
        yield Table("ranks", caption, _rank_rows(benchmark), groups=(DEFAULTS, OPTIMISED))
    if rows := list(_test_rows(benchmark)):
        caption = (
            f"Two-sided Wilcoxon signed-rank tests {over}. Holm's p is corrected within each "
            f"question, and significant below {LEVEL}. Three or more learners differ only if "
            "Friedman's test is significant too."
        )
        yield Table("wilcoxon", caption, rows)


def _score_rows(benchmark: Benchmark) -> list[dict[str, Cell]]:
    columns = [(stage, name) for stage, names in benchmark.learners.items() for name in names]
    return [
        {"Data set": dataset, **{f"{stage} {n}": score(own[stage].get(n)) for stage, n in columns}}
        for dataset, own in benchmark.by_dataset.items()
    ]


def _rank_rows(benchmark: Benchmark) -> list[dict[str, Cell]]:
    rows: dict[str, dict[str, Cell]] = {}
    for name in (n for each in reversed(benchmark.rankings.values()) for n in each.mean_ranks):
        row = rows.setdefault(name, {"Learner": name})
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
    tests += [
        ("Gain", n, "its default", t, p, p < LEVEL) for n, (_, t, p) in benchmark.gains.items()
    ]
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
