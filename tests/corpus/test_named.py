import pytest

import metaopt
from metaopt.corpus import locate
from metaopt.corpus.named import table_base
from metaopt.errors import UserError
from tests.corpus.samples import conll


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(conll())
    return path


def test_a_path_wins_then_the_setting_then_the_environment(tmp_path, monkeypatch):
    base, setting, environment = (tmp_path / name for name in ("base [1]", "setting", "env"))
    monkeypatch.setenv("METAOPT_CORPORA", str(environment))
    files = {folder: put(folder / "gum/dev/a.conll") for folder in (setting, environment)}
    assert locate("gum/dev", base) == [files[environment]]
    assert locate("gum/dev/a*", base, setting) == [files[setting]]
    local = put(base / "gum/dev/a.conll")
    assert locate("gum/dev/a*", base, setting) == [local]


def test_an_absent_corpus_gives_the_command_that_fetches_it(tmp_path, monkeypatch):
    monkeypatch.setenv("METAOPT_CORPORA", str(tmp_path / "none"))
    with pytest.raises(UserError, match="`metaopt corpus fetch ontogum`"):
        locate("ontogum/test", tmp_path)
    with pytest.raises(UserError, match=r"`metaopt corpus fetch gum --to '.*my data'`"):
        locate("gum", tmp_path, tmp_path / "my data")


def test_the_sample_has_a_name_unless_a_folder_takes_it(tmp_path):
    sizes = [len(locate(f"metaopt-sample{part}", tmp_path)) for part in ("/train", "/test", "")]
    assert sizes == [18, 6, 24]
    put(tmp_path / "metaopt-sample/train/a.conll")
    with pytest.raises(UserError, match="no such file"):
        locate("metaopt-sample/test", tmp_path)


def test_a_wrong_split_gets_the_nearest(tmp_path):
    put(tmp_path / "gum/train/a.conll")
    with pytest.raises(UserError, match=r"Did you mean .*train"):
        locate("gum/trian", tmp_path / "elsewhere", tmp_path)


def test_litbank_folds_part_the_corpus(shared, tmp_path):
    def files(spec):
        return locate(spec, tmp_path, shared / "corpora")

    tested = []
    for fold in range(10):
        train, dev, test = (files(f"litbank/fold{fold}/{x}") for x in ("train", "dev", "test"))
        assert (len(dev), len(test)) == (10, 10)
        assert sorted(train + dev + test) == files("litbank")
        tested += test
    assert sorted(tested) == files("litbank/conll")
    assert files("litbank/fold0/test")[0].name == "1023_bleak_house_brat.conll"
    with pytest.raises(UserError, match="fold0 to litbank/fold9"):
        files("litbank/fold10/test")


def test_the_uci_tables_are_found_in_the_corpora_folder_unless_they_are_local(tmp_path):
    base, corpora = tmp_path / "study", tmp_path / "corpora"
    with pytest.raises(UserError, match="does not download the UCI tables"):
        table_base("uci/car.arff", base, corpora)
    for folder in (corpora, base):
        (folder / "uci").mkdir(parents=True)
        (folder / "uci/car.arff").touch()
        assert table_base("uci/car.arff", base, corpora) == folder
        assert table_base("car.arff", base, corpora) == base


def test_python_takes_a_name_as_a_command_does(shared, monkeypatch):
    monkeypatch.setenv("METAOPT_CORPORA", str(shared / "corpora"))
    assert len(metaopt.read_corpus(["gum/dev/GUM_news_*", "metaopt-sample/test"])) == 2 + 6
