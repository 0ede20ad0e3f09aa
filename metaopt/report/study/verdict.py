"""Say in words what one data set shows: who wins on unseen data, and how sure that is.

Validation chose each learner's settings. The unseen scores only judge the outcome.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations

from metaopt._utils.formatting import counted
from metaopt.report.study.blocks import amount, difference, in_text, p_value
from metaopt.report.study.conditions import correction, few, metric_name
from metaopt.report.study.questions import contenders
from metaopt.report.study.unseen import POWER, Estimate, Lead, Unseen
from metaopt.results.study import BUILT_IN, System
from metaopt.tasks.linking import RULES

STAGES = {"optimised": " after optimisation", "defaults": " at defaults"}
_FLOORS = {"constant": "the best constant", RULES: "the rules"}
_FLOORS |= {"no links": "linking nothing", "all links": "linking every pair"}
_MEANINGS = {
    "constant": " A constant gives every row the same prediction.",
    RULES: " The rules learn nothing, and some of the model's features rest on them.",
}
_MOST_GROWTH = 100  # times as much data; beyond it, an estimate means nothing


def verdict(unseen: Unseen) -> tuple[str, list[str]]:
    """Return the headline, and the paragraphs that support it."""
    question, systems = contenders(unseen.dataset)
    ranked = list(unseen.ranked(systems))
    if len(ranked) < min(len(systems), 2):
        why = unseen.why_untestable or "No system has a score on unseen data."
        return "No winner can be named" if systems[1:] else "There is no score to expect", [why]
    if len(systems) == 1:
        return _one_model(unseen, ranked[0])
    best, default = ranked[0], unseen.dataset.defaults.get(ranked[0].learner)
    if question == "strategies" and len(ranked) == 2 and default in ranked:
        headline, opening = _against_default(unseen, *sorted(ranked, key=default.__eq__))
        further = []
    else:
        headline, opening = _between(unseen, question, ranked)
        strategies = _strategies(unseen) * (question != "strategies")
        further = [
            " ".join([*_reversals(unseen), _tuning(unseen), *_mixed(unseen)]),
            f"{_harm(unseen)} {strategies}",
        ]
    baseline = unseen.baseline
    if baseline and baseline not in ranked and not headline.startswith("No "):
        lead = unseen.lead(best, baseline)
        if lead.sign < 1 and "harms" not in headline:
            is_own = baseline == default
            headline += f", but is not {'clearly ' * (lead.size > 0)}better than "
            headline += "its defaults" if is_own else name_of(baseline)
    paragraphs = opening, *further, " ".join(_baselines(unseen, question, ranked))
    return headline, [each.strip() for each in paragraphs if each.strip()]


def name_of(system: System, question: str = "") -> str:
    """The shortest name that tells it from the other systems of the question."""
    if system.learns_nothing:
        return _FLOORS.get(system.title, system.title)
    if question in STAGES or question == "strategies":
        return system.learner if question in STAGES else str(system.strategy)
    if system.strategy == "default":
        return f"{system.learner} at defaults"
    return f"{system.learner} with {system.strategy}" if system.strategy else system.title


def significant_for(signs: Mapping[str, int]) -> str:
    """Name the learners whose score tuning changes significantly, and say if it falls."""
    gains, losses = ([name for name in signs if signs[name] == sign] for sign in (1, -1))
    parts = [f"a significant gain for {few(gains)}"] if gains else []
    parts += [f"a significant loss for {few(losses)}"] if losses else []
    return "; ".join(parts) or "significant for none"


def _one_model(unseen: Unseen, model: System) -> tuple[str, list[str]]:
    dataset, found, floor = unseen.dataset, unseen.ranked([model])[model], unseen.dataset.floor
    scale, size, name = dataset.scale, _size(unseen), metric_name(dataset)
    headline = f"{name[0].upper()}{name[1:]} to expect: {in_text(scale, found.score)}"
    text = f"This is the score {unseen.source}{size}, which took no part in any choice."
    if not unseen.is_tested:
        text = f"This is the score on validation{size}, {correction(dataset)}."
    if found.interval:
        text += f" Its {95 if unseen.is_tested else 90}% interval is {_interval(unseen, found)}."
    if floor is None or floor == model or (low := unseen.score(floor)) is None:
        return headline, [text]
    headline += f", against {in_text(scale, low)} for {name_of(floor)}"
    lead = unseen.lead(model, floor)
    against = (
        f"The model is {'better' if lead.size >= 0 else 'worse'} than {name_of(floor)} by "
        f"{amount(scale, lead.size)}{_certainty(unseen, lead)}."
    )
    against += _MEANINGS.get(floor.title, "") * (floor.strategy == BUILT_IN)
    if lead.sign < 1 and (lead.size <= 0 or lead.p is not None):
        headline += f", so no {'clear ' * (lead.size > 0)}gain"
    return headline, [text, against]


def _between(unseen: Unseen, question: str, ranked: list[System]) -> tuple[str, str]:
    best, scale, stage = ranked[0], unseen.dataset.scale, STAGES.get(question, "")
    first = name_of(best, question)
    over = {name_of(each, question): unseen.lead(best, each) for each in ranked[1:]}
    second, lead = next(iter(over.items()))
    text = f"{_basis(unseen)}, {first} ties with {second}{stage}."
    if lead.size:
        text = f"{_basis(unseen)}, {first} leads {second}{stage} by {amount(scale, lead.size)}"
        text += f"{_certainty(unseen, lead)}."
    if unseen.why_untestable:
        return "No winner can be named", f"{text} {unseen.why_untestable}"
    if close := [name for name, each in over.items() if not each.is_significant]:
        if beaten := [name for name in over if name not in close]:
            text += f" It is significantly ahead of {few(beaten)}."
        headline = f"No clear winner: the data cannot separate {first} from {few(close)}"
        return headline, f"{text} {_data_needed(unseen, over[close[0]], close[0])}".strip()
    text += " It is significantly ahead of every other." * (len(over) > 1)
    before = {
        s.learner: e.score for s, e in unseen.ranked(unseen.dataset.defaults.values()).items()
    }
    is_behind = best.learner in before and before[best.learner] < max(before.values())
    is_reversed = question == "optimised" and is_behind
    return f"{first} wins{stage}{', which reverses the ranking' * is_reversed}", text


def _against_default(unseen: Unseen, other: System, default: System) -> tuple[str, str]:
    gain, learner = unseen.lead(other, default), default.learner
    text = f"{_basis(unseen)}, {other.strategy} changes nothing."
    if gain.size:
        text = (
            f"{_basis(unseen)}, {other.strategy} is {'better' if gain.size > 0 else 'worse'} than "
            f"the defaults by {amount(unseen.dataset.scale, gain.size)}{_certainty(unseen, gain)}."
        )
    if gain.is_significant:
        verb = "improves" if gain.size > 0 else "harms"
        return f"{other.strategy} significantly {verb} {learner}", text
    why = unseen.why_untestable or _data_needed(unseen, gain, "the defaults")
    return f"No clear gain from {other.strategy} for {learner}", f"{text} {why}".strip()


def _reversals(unseen: Unseen) -> Iterator[str]:
    """Say if the first learner changes, or if two others swap with significant leads."""
    before, after = unseen.dataset.defaults, unseen.dataset.optimised
    both = list(unseen.gains())
    order = [system.learner for system in unseen.ranked(before[name] for name in both)]
    leader = next((system.learner for system in unseen.ranked(after[n] for n in both)), None)
    swaps = []
    for old, new in combinations(order, 2):
        leads = unseen.lead(before[old], before[new]), unseen.lead(after[new], after[old])
        if all(lead.size > 0 for lead in leads):
            if (old, new) == (order[0], leader):
                sure = [
                    s for s, lead in zip(reversed(STAGES.values()), leads, strict=True) if lead.sign
                ]
                yield f"The ranking reverses: {old} is first at defaults, and {new} once optimised."
                if len(sure) < 2:
                    which = f"Only the lead{sure[0]} is" if sure else "Neither lead is"
                    yield f"{which} significant, so that may be chance."
                else:
                    yield "Both leads are significant."
            elif all(lead.is_significant for lead in leads):
                swaps.append(f"{new} overtakes {old}")
    if swaps:
        yield f"With optimisation, {few(swaps)}."


def _tuning(unseen: Unseen) -> str:
    """Compare what tuning gains on unseen data with the learners' gap at defaults."""
    gains, scale = unseen.gains(), unseen.dataset.scale
    if not gains:
        return ""
    sizes, unit = [gain.size for gain in gains.values()], " points" * bool(scale.unit)
    ends = dict.fromkeys(difference(scale, size).text for size in (min(sizes), max(sizes)))
    text = f"Tuning gains {' to '.join(ends)}{unit}"
    if len(unseen.dataset.learners) == 1:
        (chosen,) = unseen.dataset.optimised.values()
        text = f"Validation chose {chosen.strategy or 'several strategies'}. Against the defaults"
        text += f", that gains {' to '.join(ends)}{unit}"
    if not unseen.why_untestable:
        text += f" ({significant_for({name: gain.sign for name, gain in gains.items()})})"
    scores = [each.score for each in unseen.ranked(unseen.dataset.defaults.values()).values()]
    if len(scores) < 2:
        return f"{text}."
    gap = scores[0] - scores[-1]
    exceeds = any(gain.sign > 0 and gain.size > gap for gain in gains.values())
    text += f". At defaults the learners span {amount(scale, gap)}"
    return text + (", so tuning gains more than the gap between learners." if exceeds else ".")


def _mixed(unseen: Unseen) -> Iterator[str]:
    optimised = unseen.dataset.optimised
    if len(optimised) > 1 and (mixed := [n for n in optimised if not optimised[n].strategy]):
        yield (
            f"For {few(mixed)}, validation chose different strategies in different seeds or outer "
            "folds, so the optimised score is not that of any one strategy."
        )


def _harm(unseen: Unseen) -> str:
    dataset = unseen.dataset
    harms = [
        f"{system.strategy} costs {system.learner} {amount(dataset.scale, lead.size)}"
        for system in unseen.ranked(each for each in dataset.systems if each != dataset.floor)
        if (default := dataset.defaults.get(system.learner)) and unseen.estimate(default)
        if (lead := unseen.lead(system, default)).sign < 0
    ]
    return f"Significant harm, against the defaults: {few(harms)}." if harms else ""


def _strategies(unseen: Unseen) -> str:
    asked = [pair for pair, test in unseen.tests.items() if test["question"] == "strategies"]
    wins: dict[str, list[str]] = {}
    for pair in asked:
        if sign := unseen.lead(*pair).sign:
            first, second = pair[::sign]
            wins.setdefault(f"{first.strategy} beats {second.strategy}", []).append(first.learner)
    if not asked or unseen.why_untestable:
        return ""
    found = "; ".join(f"{win} for {few(learners)}" for win, learners in wins.items())
    # Their differences from the defaults are another question.
    others = " other than the defaults" * bool(unseen.dataset.defaults)
    return f"Among the strategies{others}, {found or 'no difference is significant'}."


def _baselines(unseen: Unseen, question: str, ranked: list[System]) -> Iterator[str]:
    """Count the gain from the strongest baseline, and give the score of the rules."""
    dataset, baseline, best = unseen.dataset, unseen.baseline, ranked[0]
    scale, floor = dataset.scale, dataset.floor
    if baseline and baseline != best and (len(ranked) > 2 or baseline not in ranked):
        lead = unseen.lead(best, baseline)
        kind = "chosen" if dataset.results["settings"].get("baseline") else "strongest"
        yield (
            f"The {kind} baseline is {name_of(baseline)} "
            f"({in_text(scale, unseen.score(baseline) or 0)}). Against it, "
            f"{name_of(best, question)}{STAGES.get(question, '')} is "
            f"{'better' if lead.size >= 0 else 'worse'} by {amount(scale, lead.size)}"
            f"{_certainty(unseen, lead)}."
        )
    if floor is None or (low := unseen.score(floor)) is None:
        return
    if floor != baseline:
        yield f"Without learning, {name_of(floor)} would score {in_text(scale, low)}."
    defaults = unseen.ranked(dataset.defaults.values())
    if below := [system.learner for system, found in defaults.items() if found.score < low]:
        verb = "score" if below[1:] else "scores"
        yield f"At defaults, {few(below)} {verb} worse than {name_of(floor)}."


def _size(unseen: Unseen) -> str:
    return f" ({counted(*unseen.size)})" if unseen.size else ""


def _basis(unseen: Unseen) -> str:
    size = _size(unseen)
    if not unseen.is_tested:
        return f"There is no test data. By the expected score, estimated from validation{size}"
    once = " and for these trained models" * (len(unseen.dataset.repetitions) == 1)
    return unseen.source.capitalize() + size + once


def _interval(unseen: Unseen, found: Estimate) -> str:
    scale = unseen.dataset.scale
    ends = sorted(found.interval or (), reverse=scale.is_lower_better)
    return " to ".join(in_text(scale, end) for end in ends)


def _certainty(unseen: Unseen, lead: Lead) -> str:
    """The interval is of the amount that the sentence gives, which has no sign."""
    if lead.interval is None or lead.p is None:
        return ""
    ends = sorted(end if lead.size >= 0 else -end for end in lead.interval)
    low, high = (difference(unseen.dataset.scale, end).text.lstrip("+") for end in ends)
    corrected = "corrected " * (len(unseen.tests) > 1)
    return f" (95% interval {low} to {high}; {corrected}{p_value(lead.p)})"


def _data_needed(unseen: Unseen, lead: Lead, rival: str) -> str:
    if (growth := unseen.growth_needed(lead)) is None:
        return "That could be chance." if lead.size else ""
    if growth > _MOST_GROWTH:
        return f"To show so small a difference from {rival} would take over 100 times as much data."
    needed = f"{float(f'{growth:.2g}'):g} times as much data"
    if unseen.size and unseen.variance_factor == 1:  # or else the training data must grow too
        count, unit = unseen.size
        needed = counted(max(round(float(f"{growth * count:.2g}")), count + 1), unit)
    text = f"If the difference from {rival} is real, about {needed} would show it"
    text += f" ({POWER:.0%} power)."
    return text if unseen.is_tested else f"{text} Outer folds give a sharper test."
