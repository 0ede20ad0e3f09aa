"""The two baselines of Zhao and Ng (2010). Each evaluates one candidate."""

from metaopt import Search, SearchStrategy, Trial, UserError
from strategies.settings import validated


@validated
class Default(SearchStrategy):
    """No search: evaluate the starting values.

    For coreference, these train on all pairs and decode by transitive closure, unless the
    problem's `start` says otherwise. It has no settings.
    """

    def search(self, run: Search) -> Trial:
        return run.evaluate([run.start])[0]


@validated
class Soon(SearchStrategy):
    """No search: the training pairs and closest-first decoder of Soon et al. (2001).

    Each anaphor is paired with its closest antecedent and with the mentions between the two.
    It has no settings.
    """

    def search(self, run: Search) -> Trial:
        if "decoding.decoder" not in run.space:
            raise UserError("soon needs pairs of mentions, and a table has none. Use default.")
        values = {"sampling.scheme": "soon", "decoding.decoder": "closest-first"}
        return run.evaluate([run.start.replace(values)])[0]
