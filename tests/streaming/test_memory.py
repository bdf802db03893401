import psutil
import pytest

from regretd.engine.table import Table
from regretd.errors import RegretdError
from regretd.streaming.memory import MemoryWatch
from tests.support.machine import MIB, machine


def capped(folder, cap, anon):
    return {f"{folder}memory.max": f"{cap * MIB}\n", f"{folder}memory.stat": f"anon {anon * MIB}\nfile {999 * MIB}\n"}


def table_of(mib):
    table = Table()
    table.put(b"k", bytes(mib * MIB))
    table.commit()
    return table


@pytest.mark.parametrize(
    ("described", "limit"),
    [
        pytest.param({"available": 1000, "swap": 500}, 1700, id="no cap"),
        pytest.param({"files": {"memory.max": "max\n"}}, 8200, id="a container with no cap"),
        pytest.param({"files": capped("", 2048, 200)}, 2048, id="a pod"),
        pytest.param({"files": capped("", 2048, 500)}, 1748, id="a cap that is shared"),
        pytest.param({"files": capped("", 2048, 200), "available": 300}, 500, id="a cap above the machine's memory"),
        pytest.param(
            {"cgroup": "0::/a.slice/b\n", "files": capped("a.slice/", 900, 200) | capped("a.slice/b/", 2048, 200)},
            900,
            id="a parent's cap",
        ),
        pytest.param(
            {
                "cgroup": "5:cpu:/\n4:memory:/docker/abc\n0::/\n",
                "files": {
                    "memory/memory.limit_in_bytes": f"{512 * MIB}\n",
                    "memory/memory.stat": f"rss 1\ntotal_cache {300 * MIB}\ntotal_rss {200 * MIB}\n",
                },
            },
            512,
            id="version 1, in a container",
        ),
    ],
)
def test_the_limit_is_the_tightest_one(tmp_path, described, limit):
    watch = MemoryWatch(machine(tmp_path, **described))
    watch.check([], 1)
    assert watch.latest == (328 * MIB, limit * MIB)


def test_this_machine_is_read():
    watch = MemoryWatch()
    watch.check([], 1)
    held = psutil.Process().memory_info()
    assert watch.latest.needed_bytes - 128 * MIB == pytest.approx(held.rss - held.shared, rel=0.1)
    assert watch.latest.limit_bytes <= psutil.virtual_memory().total + psutil.swap_memory().total


def test_it_keeps_room_to_copy_the_largest_table_and_sees_quick_growth_at_once(tmp_path):
    watch = MemoryWatch(machine(tmp_path, available=140))
    watch.check([table_of(10), table_of(10)], 1)
    with pytest.raises(RegretdError, match="30 MiB of state in 2 partitions it needs 348 MiB, and can have 340"):
        watch.check([table_of(10), table_of(20)], 1)
