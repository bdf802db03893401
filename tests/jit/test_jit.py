import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regretd
from regretd.learning import core

PACKAGE = Path(regretd.__file__).parent
DIGEST = "from regretd.learning.rules import hedge; print(hedge.learn.py_func.__qualname__)"
SMALL_KERNEL = "from regretd.engine.column import Column; Column.of([b'a']).lines()"


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "regretd", ignore=shutil.ignore_patterns("__pycache__", "local"))
    return tmp_path


def test_the_cache_notices_a_change_to_anything_that_a_kernel_imports(copy):
    def name_after_changing(path):
        with (copy / "regretd" / path).open("a") as source:
            source.write("# A change\n")
        return subprocess.check_output([sys.executable, "-c", DIGEST], cwd=copy)

    names = [name_after_changing(path) for path in ("cli/main.py", "learning/layout.py", "jit/memory.py", "cli/run.py")]
    assert names[0] != names[1] != names[2] == names[3]


def test_only_a_terminal_is_told_of_compiling_and_only_then(copy):
    def told(on_terminal, cache):
        ours, theirs = pty.openpty() if on_terminal else os.pipe()
        environment = os.environ | {"NUMBA_CACHE_DIR": str(copy / cache)}
        subprocess.run([sys.executable, "-c", SMALL_KERNEL], stderr=theirs, env=environment, check=True)
        os.write(theirs, b".")
        text = os.read(ours, 1000)
        os.close(ours), os.close(theirs)
        return b"compiling" in text

    assert [told(True, "a"), told(True, "a"), told(False, "b")] == [True, False, False]


def test_python_cannot_call_a_helper():
    with pytest.raises(TypeError, match="only kernels"):
        core.require_finite(0.0)


def test_the_manuals_rule_works_from_its_one_file(copy):
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    (copy / "regretd/learning/rules/leader.py").write_text(manual.split("```py\n")[1].split("```")[0])
    settings = copy / "regretd/contract/settings.py"
    settings.write_text(settings.read_text().replace("Rule = Literal[", 'Rule = Literal["leader", '))
    program = """if True:
        from regretd import Learner
        learner = Learner(rule="leader")
        learner.losses({"a": 1, "b": 0})
        decision = Learner.restore(learner.export()).losses({"a": 0, "b": 2, "c": 4})
        print(decision.distribution, decision.total_loss, decision.regret)"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=copy, text=True)
    assert printed == "{'a': 1.0, 'b': 0.0, 'c': 0.0} 2.5 1.5\n"
