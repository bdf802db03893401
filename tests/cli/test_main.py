"""How the program starts and how it fails."""

import json
import os
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from regretd.cli.main import COMMANDS, regretd
from tests.support.pipeline import REGRETD


def run(*arguments, program=REGRETD, **variables):
    return subprocess.run([*program, *arguments], capture_output=True, text=True, env=os.environ | variables)


def after(statement):
    return [sys.executable, "-c", f"import sys; {statement}; from regretd.cli.main import main; main()"]


@pytest.fixture
def held_port():
    """Nothing else can have it, and it accepts no connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_version():
    assert run("--version").stdout == f"regretd {version('regretd')}\n"


def test_help_lists_every_command_without_loading_anything_heavy():
    result = run("--help", program=after("sys.modules.update(numpy=None, numba=None, kafka=None, rich=None)"))
    assert [line.split()[0] for line in result.stdout.partition("Commands:\n")[2].splitlines()] == list(COMMANDS)


@pytest.mark.parametrize(
    ("words", "offered"),
    [("ins", ["inspect"]), ("run --metrics-p", ["--metrics-port"]), ("run --log-format j", ["json"])],
)
def test_shell_completion(words, offered):
    asking = {"_REGRETD_COMPLETE": "bash_complete", "COMP_WORDS": f"regretd {words}"}
    result = CliRunner().invoke(regretd, env=asking | {"COMP_CWORD": str(len(words.split()))}, prog_name="regretd")
    assert result.stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.parametrize(("name", "module", "extra"), [("broker", "filelock", "local"), ("serve", "uvicorn", "http")])
def test_a_missing_extra_says_how_to_install_it(name, module, extra):
    result = run(name, program=after(f"sys.modules['{module}'] = None"))
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert f"pip install '.[{extra}]'" in line


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        ([], {"REGRETD_PARTITIONS": "many"}, "REGRETD_PARTITIONS is 'many'"),
        (["--rule", "hedge"], {}, "give epsilon with hedge"),
        (["--client-property", "compression_type=zip"], {}, "compression_type takes one of"),
    ],
)
def test_a_bad_setting_is_one_line_and_status_2(held_port, flags, variables, message):
    result = run("run", f"--brokers=127.0.0.1:{held_port}", "--metrics-port=0", *flags, **variables)
    [line] = result.stderr.splitlines()
    assert (result.returncode, message in line) == (2, True), line


def test_a_taken_port(held_port):
    result = run("run", f"--brokers=127.0.0.1:{held_port}", f"--metrics-port={held_port}", "--log-format=json")
    line = json.loads(result.stderr)
    assert (result.returncode, line["level"]) == (1, "error")
    assert f"127.0.0.1:{held_port}: Address already in use. Choose another --metrics-port" in line["message"]


@pytest.mark.parametrize("arguments", [["run", "--metrics-port=0"], ["tail"], ["export"]])
def test_an_unreachable_broker(held_port, arguments):
    result = run(*arguments, f"--brokers=127.0.0.1:{held_port}", "--client-property=bootstrap_timeout_ms=300")
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert f"Cannot connect to Kafka at 127.0.0.1:{held_port}" in line
