"""The opening for one data set: who wins on unseen data, by how much, and how sure that is.

Validation chose each learner's settings. The unseen scores only judge the outcome.
"""

from collections.abc import Iterator

from matplotlib.artist import Artist

from metaopt._utils.formatting import counted, percent
from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import (
    Answer,
    Block,
    Picture,
    difference,
    listed,
    p_value,
    seeds_note,
)
from metaopt.report.study.conditions import caveats, few, metric_name
from metaopt.report.study.drawing import add_legend, label, narrow_figure, picture
from metaopt.report.study.unseen import POWER, Difference, Estimate, Unseen
from metaopt.results.study import Dataset, System

STAGES = ("at defaults", "optimised")
_MOST_GROWTH = 100  # times as much data; beyond it, an estimate means nothing


def answer(dataset: Dataset) -> Iterator[Block]:
    unseen = Unseen(dataset)
    headline, sentences = verdict(unseen)
    yield Answer(headline, sentences, _picture(unseen), list(caveats([dataset])))


def verdict(unseen: Unseen) -> tuple[str, list[str]]:
    """Return the headline, and the sentences that support it."""
    dataset = unseen.dataset
    if len(systems := contenders(unseen)) > 1:
        headline, sentences = _between_learners(unseen, systems)
        return headline, [*sentences, *_tuning_against_gap(unseen)]
    if gains := unseen.gains():
        return _against_defaults(unseen, *next(iter(gains.items())))
    found = unseen.estimates(dataset.optimised or {s.title: s for s in dataset.systems})
    if not found:
        why = unseen.why_untestable or "No winner has a score on unseen data."
        return "No winner can be named", [why]
    scores = listed(f"{name} scores {_with_interval(each)}" for name, each in found.items())
    fix = "Give each learner the strategy default and a search such as optuna."
    if len(dataset.learners) == 1:
        fix = (
            "To see what optimisation gains, use the strategy default together with a search such "
            "as optuna. To compare learners, add another under [[learners]]."
        )
    return "No winner: there is nothing to compare", [f"{_basis(unseen)}, {scores}.", fix]


def contenders(unseen: Unseen) -> dict[str, System]:
    """The optimised learners, or those at defaults if no two were optimised. The best first."""
    dataset = unseen.dataset
    systems = dataset.optimised if len(dataset.optimised) > 1 else dataset.defaults
    return {name: systems[name] for name in unseen.estimates(systems)}


def leads(unseen: Unseen, systems: dict[str, System]) -> tuple[str, dict[str, Difference]]:
    """Return the learner with the highest score, and its lead over each other, in their order."""
    first, *others = unseen.estimates(systems)
    found = {name: unseen.difference(systems[first], systems[name]) for name in others}
    return first, {name: lead for name, lead in found.items() if lead}


def _between_learners(unseen: Unseen, systems: dict[str, System]) -> tuple[str, list[str]]:
    first, over = leads(unseen, systems)
    stage = "at defaults" if systems[first].strategy else "after optimisation"
    second, lead = next(iter(over.items()))
    text = f"{_basis(unseen)}, {first} {'leads' if round(lead.size, 4) else 'ties with'} {second}"
    text += f" {stage}"
    text += f" by {percent(lead.size)} points" if round(lead.size, 4) else ""
    text += f"{_certainty(lead)}."
    if unseen.why_untestable:
        return "No winner can be named", [text, unseen.why_untestable]
    close = [name for name, each in over.items() if not each.is_significant]
    if not close:
        p = max(each.p or 0 for each in over.values())
        rest = f" It beats every other learner significantly (largest {p_value(p)})."
        return f"{first} wins {stage}", [
            text + (rest if len(over) > 1 else " That is significant.")
        ]
    if beaten := [name for name in over if name not in close]:
        text += f" It is significantly ahead only of {few(beaten)}."
    headline = f"No clear winner: the data cannot separate {first} from {few(close)}"
    return headline, [f"{text} {_data_needed(unseen, over[close[0]], close[0])}"]


def _against_defaults(unseen: Unseen, learner: str, gain: Difference) -> tuple[str, list[str]]:
    best = unseen.dataset.optimised[learner]
    if best.chosen == unseen.dataset.defaults[learner].strategy:
        text = "No search beat the defaults on validation, so they were kept."
        return f"No gain from optimising {learner}", [text]
    chosen = best.chosen or "a strategy for each seed and outer fold"
    sentences = [
        f"{_basis(unseen)}, optimisation changes its score by {difference(gain.size).text} "
        f"points{_certainty(gain)}.",
        f"Validation chose {chosen}.",
    ]
    if gain.is_significant:
        verb = "improves" if gain.size > 0 else "harms"
        return f"Optimisation significantly {verb} {learner}", sentences
    why = unseen.why_untestable or _data_needed(unseen, gain, "the defaults")
    return f"No clear gain from optimising {learner}", [*sentences, why]


def _tuning_against_gap(unseen: Unseen) -> Iterator[str]:
    """Compare the learners' gap at defaults with what tuning gains on unseen data."""
    gains, defaults = unseen.gains(), unseen.dataset.defaults
    if not gains or len(unseen.estimates(defaults)) < 2:
        return
    first, over = leads(unseen, defaults)
    gap, sizes = max(each.size for each in over.values()), [each.size for each in gains.values()]
    ends = dict.fromkeys(difference(size).text for size in (min(sizes), max(sizes)))
    whose = "the scores" if len(gains) == len(defaults) else few(list(gains))
    text = f"Tuning changes {whose} by {' to '.join(ends)} points"
    sure = {name: each.size for name, each in gains.items() if each.is_significant}
    if not unseen.why_untestable:
        text += f" ({significant_for(sure)})"
    text += f". At defaults the learners span {percent(gap)} points"
    if gap:
        is_clear = all(each.is_significant for each in over.values())
        text += (
            f", with {first} {'significantly ahead' if is_clear else 'first but no clear winner'}"
        )
    exceeds = max(sure.values(), default=0) > gap
    yield text + (", so tuning gains more than the gap between learners." if exceeds else ".")


def significant_for(changes: dict[str, float]) -> str:
    """Name the learners whose score tuning changes significantly, and say if it falls."""
    gains, losses = ([n for n, size in changes.items() if (size > 0) == up] for up in (True, False))
    parts = [f"a significant gain for {few(gains)}"] if gains else []
    parts += [f"a significant loss for {few(losses)}"] if losses else []
    return "; ".join(parts) or "significant for none"


def _basis(unseen: Unseen) -> str:
    size = f" ({counted(*unseen.size)})" if unseen.size else ""
    if unseen.is_tested:
        return unseen.source.capitalize() + size
    return f"There is no test data. By the expected score, estimated from validation{size}"


def _certainty(found: Difference) -> str:
    if found.interval is None or found.p is None:
        return ""
    low, high = (difference(end).text for end in found.interval)
    return f" (95% interval {low} to {high}; corrected {p_value(found.p)})"


def _data_needed(unseen: Unseen, found: Difference, rival: str) -> str:
    growth = unseen.growth_needed(found)
    if growth is None:
        return "That could be chance." if round(found.size, 4) else "No difference is visible."
    if growth > _MOST_GROWTH:
        return (
            f"A difference from {rival} this small would take over 100 times as much data to show."
        )
    amount = f"{float(f'{growth:.2g}'):g} times as much data"
    if unseen.size:
        count, unit = unseen.size
        amount = counted(max(round(float(f"{growth * count:.2g}")), count + 1), unit)
    text = f"If the difference from {rival} is real, about {amount} would show it"
    text += f" ({POWER:.0%} power)."
    return text if unseen.is_tested else f"{text} Outer folds give a sharper test."


def _with_interval(found: Estimate) -> str:
    ends = f" ({' to '.join(map(percent, found.interval))})" if found.interval else ""
    return percent(found.score) + ends


def _rows(unseen: Unseen) -> dict[str, dict[str, Estimate]]:
    """The estimates by row and stage. A row is a learner, or a strategy if there is one learner."""
    dataset = unseen.dataset
    rows: dict[str, dict[str, Estimate]] = {}
    if len(dataset.learners) > 1:
        for stage, systems in zip(STAGES, (dataset.defaults, dataset.optimised), strict=True):
            for name, found in unseen.estimates(systems).items():
                rows.setdefault(name, {})[stage] = found
        if rows:
            return dict(sorted(rows.items(), key=lambda row: -[*row[1].values()][-1].score))
    best = next(iter(dataset.optimised.values()), None)
    for system in [*dataset.systems, *([best] if best and not best.chosen else [])]:
        is_chosen = best is not None and system.strategy == best.chosen
        stage = "at defaults" if system in dataset.defaults.values() else "other strategies"
        name = system.title if len(dataset.learners) > 1 else system.strategy or "optimised"
        if estimate := unseen.estimate(system):
            rows[name] = {"chosen on validation" if is_chosen else stage: estimate}
    return rows


def _picture(unseen: Unseen) -> Picture | None:
    if not (rows := _rows(unseen)):
        return None
    dataset, lines = unseen.dataset, max(map(len, rows.values()))
    figure, (axes,) = narrow_figure(1.0 + len(rows) * (0.1 + 0.2 * lines))
    legend: dict[str, Artist] = {}
    for place, stages in enumerate(rows.values()):
        for number, (stage, found) in enumerate(stages.items()):
            y, x = place + 0.38 * (number - (len(stages) - 1) / 2), 100 * found.score
            colour = {"at defaults": GREY, "other strategies": INK}.get(stage, COLOURS[0])
            ends = [100 * end for end in found.interval or (found.score,)]
            axes.plot(ends, [y] * len(ends), color=colour, lw=1.6, solid_capstyle="butt")
            face = "white" if stage == "at defaults" else colour
            (legend[stage],) = axes.plot(x, y, "o", color=colour, mfc=face, ms=6.5, mew=1.4)
            beside = axes.get_yaxis_transform()
            ink = "#555555" if stage == "at defaults" else colour
            axes.text(1.02, y, percent(found.score), transform=beside, va="center", color=ink)
    axes.set_yticks(range(len(rows)), [label(name) for name in rows], color=INK)
    axes.set(ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(f"{label(metric_name(dataset))} {unseen.source} (%)")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    add_legend(figure, legend)
    caption = (
        f"Each {'learner' if len(dataset.learners) > 1 else 'strategy'}'s score {unseen.source}."
    )
    if not any(found.interval for stages in rows.values() for found in stages.values()):
        caption += " These results have no intervals."
    elif unseen.is_tested:
        caption += " Lines are 95% bootstrap intervals"
        caption += ", widened for shared training data." if dataset.outer_folds else "."
        caption += " Overlap does not rule out a difference."
    else:
        caption += " Lines are 90% intervals, corrected for each search."
        if len({s.strategy for s in dataset.searches if s.is_search}) > 1:
            caption += " The choice among strategies is not corrected for."
    if dataset.optimised:
        caption += " Validation alone chose the strategy and the settings."
    return picture("answer", caption + seeds_note(dataset), figure)
