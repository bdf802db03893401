"""The manual's `python` and `console` blocks are run, and its links followed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate import files
from tests.support.inline import work
from tests.support.pipeline import eventually

ROOT = Path(__file__).parents[2]
PAGES = sorted(path for folder in (ROOT, ROOT / "docs", ROOT / "schemas") for path in folder.glob("*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_blocks_run(page, pipeline):
    work(pipeline, 0, partitions=1)  # It creates the topics.
    for block in blocks(page, "python"):
        exec(block.replace('"localhost:9092"', f"{pipeline.brokers!r}, name={pipeline.name!r}"), {})


@pages_with("console")
def test_commands_print_what_is_shown(page, pipeline, tmp_path):
    """Three dots stand for the rest of a figure or a line."""
    (tmp_path / "worker").symlink_to(ROOT / "worker")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "REGRETD_BROKERS": pipeline.brokers, "REGRETD_NAME": pipeline.name}
    worker, sent = pipeline.start(), 0

    def dealt_with():
        return sum(
            count for (name, *_), count in worker.metrics().items() if name in ("events_total", "rejected_events_total")
        )

    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        printed = subprocess.check_output(
            command, shell=True, cwd=tmp_path, env=variables, stderr=subprocess.STDOUT, text=True
        )
        assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed), printed
        sent += "regretd send" in command
        eventually(lambda sent=sent: dealt_with() == sent)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_the_references_are_those_of_the_code():
    assert {path: path.read_text() for path in files()} == files(), "run `make generated`"
