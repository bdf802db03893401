"""`regretd replay`, in this process."""

import json
import re
import shlex
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from regretd.cli.main import regretd
from regretd.errors import RegretdError
from regretd.files.report import findings


def replay(*arguments, input=None):
    return CliRunner().invoke(regretd, ["replay", *map(str, arguments)], input=input, catch_exceptions=False)


def rejections(result):
    return [json.loads(line) for line in result.stderr.splitlines() if line.startswith("{")]


def decisions(*arguments, input=None):
    result = replay(*arguments, input=input)
    assert (result.exit_code, rejections(result)) == (0, [])
    return [json.loads(line) for line in result.stdout.splitlines()]


def figures(*arguments):
    """The report as data, by way of the current folder."""
    assert decisions(*arguments, "--report", "figures.json") == []
    return json.loads(Path("figures.json").read_bytes())


def studied(*arguments):
    """What the report is made from."""
    with patch.object(findings, "sections_of", wraps=findings.sections_of) as sections_of:
        figures(*arguments)
    return sections_of.call_args.args[0]


def refusal(*arguments, input=None):
    with pytest.raises(RegretdError) as refused:
        replay(*arguments, input=input)
    return str(refused.value)


def advised_flags(*arguments):
    return shlex.split(re.search(r"[Aa]dd (--.*?)(\.( |$)|, or )", refusal(*arguments))[1])


def write_table(name, header, rows):
    lines = [header, *(",".join("" if cell is None or cell != cell else str(cell) for cell in row) for row in rows)]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def write_events(name, events):
    Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return name
