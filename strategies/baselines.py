"""The baselines. Each evaluates one candidate."""

from typing import ClassVar, Literal

from metaopt import Search, SearchStrategy, Trial, UserError
from strategies.settings import validated
from strategies.trials import Published


@validated
class Default(SearchStrategy):
    """No search: evaluate the starting values, with nothing tuned."""

    def search(self, run: Search) -> Trial:
        return run.evaluate([run.start])[0]


@validated
class Threshold(Default):
    """The starting values, with the decoder and threshold or the rule for classes tuned.

    It needs one fit for each fold, so a costlier search must beat it to be useful.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]), "c45")
    >>> len(metaopt.optimize(problem, Threshold(), tracking=False, progress=False).trials)
    1
    """

    default_tune_decoding: ClassVar[bool] = True
    needs: ClassVar[tuple[Literal["decoding"]]] = ("decoding",)


@validated
class Soon(Published):
    """No search: the training pairs and closest-first decoder of Soon et al. (2001).

    Each anaphor is paired with its closest antecedent and with the mentions between the two.
    """

    def search(self, run: Search) -> Trial:
        if not run.facts.has_pairs:
            raise UserError("soon needs pairs of mentions, and a table has none. Use default.")
        values = {"sampling.scheme": "soon", "decoding.decoder": "closest-first"}
        return run.evaluate([run.start.replace(values)])[0]
