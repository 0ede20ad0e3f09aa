import os


def test_a_plug_in_is_listed_without_its_base_classs_description(cli, tmp_path):
    (tmp_path / "plug.py").write_text("import metaopt\nclass Mine(metaopt.Metric): pass\n")
    (info := tmp_path / "plug-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[metaopt.metrics]\nmine = plug:Mine\nlost = gone:M\n")
    result = cli("list", "metrics", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["mine"] in rows
    assert [row for row in rows if len(row) == 1] == [["mine"]]  # every built-in one has its own
    assert "cannot load the metric 'lost'" in result.stderr
