"""The two baselines of Zhao and Ng (2010). Neither searches."""

from metaopt import Search, SearchStrategy, Trial, UserError
from strategies.settings import checked


@checked
class Default(SearchStrategy):
    """No search: the starting point, which is all pairs and transitive closure unless moved."""

    def search(self, run: Search) -> Trial:
        return run.evaluate([run.start])[0]


@checked
class Soon(SearchStrategy):
    """Soon et al. (2001): train up to each closest antecedent, and link closest-first."""

    def search(self, run: Search) -> Trial:
        style = {"sampling.scheme": "soon", "decoding.decoder": "closest-first"}
        if "decoding.decoder" not in run.space:
            raise UserError("soon needs pairs of mentions, and a table has none. Use default.")
        return run.evaluate([run.start.replace(style)])[0]
