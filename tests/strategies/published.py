"""The searches of the two papers on the sample corpus, whose trials `published.json` records."""

import metaopt
from tests.searching import quietly

SETTINGS = {
    "mmst-2010": {"beam_size": 2, "max_depth": 3},
    "genetic-2005": {"generations": 3, "population": 5},
    "soon": {},
}


def trials_of(strategy):
    task = metaopt.Coreference(metaopt.sample_corpus()[0][:6])
    result = quietly(metaopt.Problem(task, "c45", "conll"), strategy)
    return {
        "trials": [[trial.digest, trial.scored_on, trial.score] for trial in result.trials],
        "best": result.trials.index(result.best),
        "decoding": result.model.values.group("decoding"),
    }
