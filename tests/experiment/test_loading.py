from pathlib import Path

import pytest

from metaopt import Choice, Integer, Real, UserError
from metaopt.errors import Notice
from metaopt.experiment import load_experiment

PLAIN = """
[data]
train = "train"

[[learners]]
name = "c45"

[[strategies]]
name = "mmst"
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text=PLAIN, *assignments):
        (tmp_path / "study.toml").write_bytes(text.encode())
        return load_experiment(tmp_path / "study.toml", assignments)

    return from_text


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("seed=1", "Did you mean 'seeds'"),
        ("data.tests=x", "at data: unknown key 'tests'. Did you mean 'test'"),
        ("data.mentions=predict", "at data.mentions: .*Did you mean 'predicted'"),
        ("metric.name=mucc", "at metric: .*Did you mean 'muc'"),
        ("learners.0.name=riper", "at learners.0: .*Did you mean 'ripper'"),
        ("learners.c45.min_leaf=3", "at learners.0: .*Did you mean 'min_leaf_weight'"),
        ("learners.0.space.confidance=[0.1]", "Did you mean 'confidence'"),
        ("strategies.0.name=genetik", "at strategies.0: .*Did you mean 'genetic'"),
        ("strategies.mmst.beam=3", "Did you mean 'beam_size'"),
        ("strategies.0.delta=-1", "delta .* is -1"),
        ("validation.folds=1", "at validation.folds: 1 is not valid"),
        ("budget.max_trials=many", "at budget.max_trials"),
        ("data.window=0", "at data.window: 0 is not valid"),
        ('strategies=["soon", "soon"]', "'soon' is listed 2 times"),
        ('learners={name = "c45"}', r"Write \[\[learners\]\]"),
    ],
)
def test_a_mistake_is_placed_and_gets_the_nearest_name(load, assignment, message):
    with pytest.raises(UserError, match=f"study.toml.*{message}"):
        load(PLAIN, assignment)


def test_broken_toml_and_missing_keys(load):
    with pytest.raises(UserError, match="line 3"):
        load(PLAIN.replace('"train"', "train"))
    with pytest.raises(UserError, match=r"at data\.train: this key is missing"):
        load(PLAIN.replace("train =", "test ="))
    with pytest.raises(UserError, match="KEY=VALUE"):
        load(PLAIN, "seeds")


def test_a_file_from_windows_reads_the_same(load):
    assert load("\ufeff" + PLAIN.replace("\n", "\r\n")).file == load().file


def test_dotted_keys_mean_the_same_with_and_without_quotes(load):
    bare = load(PLAIN + "[start]\ndecoding.threshold = 0.3\n[space]\ndecoding.threshold.low = 0.1")
    quoted = load(PLAIN, "start.decoding.threshold=0.3", "space.decoding.threshold={low=0.1}")
    assert bare.file == quoted.file and bare.file.start == {"decoding.threshold": 0.3}


def test_a_learners_space_is_extended_or_replaced(load):
    space = "learners.0.space={min_leaf_weight = [10, 30], confidence = {low = 0.1, high = 0.4}}"
    extended = load(PLAIN, space, "learners.0.min_leaf_weight=30").learners["c45"].space
    assert extended["learner.min_leaf_weight"] == Choice([10, 30], default=30)
    pruned = {"learner.prune": [True]}
    assert extended["learner.confidence"] == Real(0.1, 0.4, default=0.25, when=pruned)
    assert "learner.laplace" in extended

    foreign = "learners.0.name=sklearn.tree.DecisionTreeClassifier"
    own = load(PLAIN, foreign, "learners.0.space.min_samples_leaf={low = 1, high = 9}")
    assert list(*(learner.space.values() for learner in own.learners.values())) == [
        Integer(1, 9, default=1)
    ]
    replaced = load(PLAIN, space, "learners.0.replace_space=true").learners["c45"].space
    assert list(replaced) == ["learner.min_leaf_weight", "learner.confidence"]


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("experiments/*.toml")))
def test_the_projects_own_experiments_load(path):
    assert load_experiment(path).strategies


def learner(load, text):
    return next(iter(load(PLAIN.replace('name = "c45"', text)).learners.values()))


def test_lists_are_options_and_settings(load):
    network = 'name = "sklearn.neural_network:MLPClassifier"\nhidden_layer_sizes = [3, 2]\n'
    space = learner(load, network + "space.hidden_layer_sizes = [[5], [3, 2], []]").space
    assert space["learner.hidden_layer_sizes"] == Choice([(5,), (3, 2), ()], default=(3, 2))
    depends = "space.alpha = {options = [0.1], when = {hidden_layer_sizes = [[5]]}}"
    space = learner(load, network + "space.hidden_layer_sizes = [[5]]\n" + depends).space
    assert space["learner.alpha"].is_active({"learner.hidden_layer_sizes": (5,)})
    with pytest.raises(UserError, match="may not hold a table"):
        learner(load, network + "space.hidden_layer_sizes = [[{a = 1}]]")


def test_none_is_python_s_unless_the_parameter_takes_that_word(load):
    tree = 'name = "sklearn.tree:DecisionTreeClassifier"\n'
    space = learner(load, tree + 'space.max_depth = [2, "none"]').space
    assert space["learner.max_depth"] == Choice([2, None], default=None)
    space = learner(load, tree + 'max_depth = 2\nspace.max_depth = ["none", 2]').space
    assert space["learner.max_depth"].default == 2
    forest = 'name = "sklearn.ensemble:RandomForestClassifier"\nmax_features = "none"'
    assert learner(load, forest).estimator.max_features is None
    boosted = 'name = "lightgbm:LGBMClassifier"\nspace.class_weight = ["none", "balanced"]'
    assert learner(load, boosted).space["learner.class_weight"].options == (None, "balanced")
    memory = learner(load, 'name = "memory"\nweighting = "none"\nspace.weighting = ["none"]')
    assert memory.estimator.weighting == memory.space["learner.weighting"].default == "none"


def test_a_learner_takes_its_further_keywords(load, tmp_path):
    boosted = 'name = "lightgbm:LGBMClassifier"\nverbose = -1\nnum_leaves = 7\n'
    found = learner(load, boosted + "space.max_bin = [15, 63]")
    parameters = found.starting_at({"max_bin": 63}).estimator.get_params()
    assert {"verbose": -1, "num_leaves": 7, "max_bin": 63}.items() <= parameters.items()
    with pytest.warns(Notice, match="Did you mean 'n_estimators'"):
        learner(load, boosted + "n_estimator = 5")
    (tmp_path / "makes_trees.py").write_text(
        "from sklearn.tree import DecisionTreeClassifier as Tree\n"
        "def make(levels=1):\n    return Tree(max_depth=levels)"
    )
    tree = learner(load, 'name = "makes_trees:make"\nlevels = 4\nrandom_state = 3').estimator
    assert (tree.max_depth, tree.random_state) == (4, 3)
    with pytest.raises(UserError, match="unknown parameter of DecisionTreeClassifier 'level'"):
        learner(load, 'name = "makes_trees:make"\nlevel = 4')
