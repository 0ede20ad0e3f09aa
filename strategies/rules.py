"""The baseline that learns no links: the rule-based entities of a coreference task."""

from metaopt import Search, SearchStrategy, Trial, UserError
from strategies.settings import validated


@validated
class Rules(SearchStrategy):
    """No search and no learner: the chains are the rule-based entities.

    With predicted mentions, it links those that pass the mention filter at its starting threshold.
    It has no settings.
    """

    def search(self, run: Search) -> Trial:
        if not run.facts.has_pairs:
            raise UserError("rules resolves coreference, and a table has none. Use default.")
        # Without features, no learner is fitted.
        unused = dict.fromkeys(run.space.names("features"), False)
        return run.evaluate([run.start.replace({**unused, "decoding.decoder": "rules"})])[0]
