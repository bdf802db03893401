import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from regretd.errors import RegretdError
from regretd.local.cache import cached


def test_concurrent_first_runs_download_once_and_all_see_the_whole(cache_folder):
    downloads = []

    def fill(folder):
        downloads.append(folder)
        time.sleep(0.1)
        (folder / "tool").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: (cached("tool-1", fill) / "tool").read_text(), range(4)))
    assert seen == ["whole"] * 4
    assert downloads == [cache_folder / "tool-1"]


def test_what_an_interrupted_run_left_is_thrown_away(cache_folder):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("tool-1", interrupted)
    folder = cached("tool-1", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[!.]*")] == ["whole"]


def test_a_failed_download_names_its_cause(cache_folder):
    def offline(folder):
        raise ConnectionError("no route")

    with pytest.raises(RegretdError, match=r"Cannot install tool-1 in .*: no route"):
        cached("tool-1", offline)
