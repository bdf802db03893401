import json
import logging

import pytest

from regretd.monitoring import logs

FORGERY = 'key "k"\n2030-01-01 ERROR forged\x1b[2J\x9b\u2028é'


@pytest.fixture
def logged(capsys, monkeypatch):
    def log(log_format):
        monkeypatch.setattr(logging.getLogger("regretd"), "handlers", [])
        logs.start(log_format)
        logging.getLogger("regretd.anything").warning("%s", FORGERY)
        [line] = capsys.readouterr().err.splitlines()
        assert line.isprintable()
        return line

    return log


def test_text_is_one_line_with_controls_escaped(logged):
    assert logged("text").endswith(r'WARNING key "k"\n2030-01-01 ERROR forged\x1b[2J\x9b\u2028é')


def test_json_keeps_the_exact_text(logged):
    line = json.loads(logged("json"))
    assert (line["level"], line["message"]) == ("warning", FORGERY)
