"""The published methods give the trials that `published.json` recorded with release 927bd05."""

import json
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("name", SETTINGS)
def test_the_trials_are_the_recorded_ones(name):
    recorded = json.loads(Path(__file__).with_name("published.json").read_text())[name]
    assert trials_of(metaopt.get_strategy(name, **SETTINGS[name])) == recorded


def test_the_users_start_overrules_the_papers(small_task):
    problem = metaopt.Problem(small_task, "c45", start={"decoding.decoder": "best-first"})
    values = quietly(problem, "mmst-2010", max_trials=1).model.values
    assert (values["decoding.decoder"], values["sampling.scheme"]) == ("best-first", "all")
