import re

import pytest

from metaopt import Coreference, Notice, Problem, UserError
from metaopt._utils.memory import control_group_rooms
from tests.searching import quietly


def test_a_refusal_names_a_window_that_fits(sample, small_task, monkeypatch):
    monkeypatch.setenv("METAOPT_MEMORY_GB", str(0.9 * small_task.memory.least / 1e9))
    with pytest.raises(UserError, match=r"needs about .* is free.*sampling\.scheme") as refusal:
        Coreference(sample[0][:6])
    window = int(re.findall(r"Set window = (\d+)", str(refusal.value))[0])
    assert len(Coreference(sample[0][:6], window=window).table.labels)


def test_fewer_cores_work_where_memory_is_short(small_task, monkeypatch):
    need = small_task.memory
    monkeypatch.setenv("METAOPT_MEMORY_GB", str((need.shared + 2.5 * need.each_job) / 1e9))
    with pytest.warns(Notice, match=r"holds 2 fit\(s\) at a time, so 6 core"):
        quietly(Problem(small_task, "c45"), "default", jobs=8)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/batch/job\n",
            "sys/fs/cgroup/batch/job/memory.max": "max\n",
            "sys/fs/cgroup/batch/job/memory.stat": "anon 100\nfile 600\n",
            "sys/fs/cgroup/batch/memory.max": "1000\n",
            "sys/fs/cgroup/batch/memory.stat": "anon 300\nfile 600\n",
        },
        {
            "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/unseen\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
            "sys/fs/cgroup/memory/memory.stat": "total_cache 600\ntotal_rss 300\n",
        },
    ],
)
def test_a_containers_limit_counts_and_its_page_cache_does_not(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(control_group_rooms(tmp_path)) == [700]
