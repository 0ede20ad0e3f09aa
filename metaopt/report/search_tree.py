"""The states of a search over instance weights, read from its trials."""

from dataclasses import dataclass

from metaopt.search import Result, Split, Trial


@dataclass(frozen=True)
class State:
    """One set of weights, at the best decoding that was tried with it."""

    number: int
    parent: int | None
    depth: int
    step: str | None  # the kind of step that led here
    score: float
    scored_on: str
    is_best: bool


def search_tree(result: Result) -> list[State]:
    """On the winner's splits or, where no step was tried there, the last on which one was."""
    by_splits: dict[tuple[Split, ...], dict[str, Trial]] = {}
    for trial in result.trials:
        if not trial.error:
            fits = by_splits.setdefault(trial.on, {})
            if trial.score > fits.setdefault(trial.candidate.fit_digest, trial).score:
                fits[trial.candidate.fit_digest] = trial
    trees = (_tree(by_splits[on], result.best) for on in [result.best.on, *reversed(by_splits)])
    return next(filter(None, trees), [])


def _tree(fits: dict[str, Trial], winner: Trial) -> list[State]:
    parents = {
        fit: parent.fit_digest
        for fit, trial in fits.items()
        if (parent := trial.candidate.parent) and parent.fit_digest in fits
    }
    related = {*parents, *parents.values()}  # a chain's other strategies have trials too
    numbers = {fit: number for number, fit in enumerate(fit for fit in fits if fit in related)}
    best = max(
        numbers, key=lambda fit: (fit == winner.candidate.fit_digest, fits[fit].score), default=None
    )
    return [
        State(
            number=number,
            parent=numbers[parents[fit]] if fit in parents else None,
            depth=len(fits[fit].candidate.steps),
            step=type(fits[fit].candidate.step).__name__ if fit in parents else None,
            score=fits[fit].score,
            scored_on=fits[fit].scored_on,
            is_best=fit == best,
        )
        for fit, number in numbers.items()
    ]
