"""Flags, variables and TOML."""

import os

import click
import pytest
from click.testing import CliRunner

from regretd.cli.loading import MODELS
from regretd.cli.options import settings_options
from regretd.errors import BadSettings


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Every setting by name, as a command receives them."""
    for name in [name for name in os.environ if name.startswith("REGRETD_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)

    def loading(*flags, toml=None, **variables):
        settings = {}

        @click.command()
        @settings_options(**{model.__name__: model for model in MODELS})
        def command(**models):
            settings.update(pair for model in models.values() for pair in model)

        if toml is not None:
            (tmp_path / "r.toml").write_bytes(toml if isinstance(toml, bytes) else toml.encode())
            flags += ("--config", "r.toml") * ("CONFIG" not in variables)
        environment = {f"REGRETD_{name}": value for name, value in variables.items()}
        result = CliRunner().invoke(command, flags, env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return settings

    return loading


def test_flags_win_over_variables_and_those_over_the_file(load):
    toml = "seed = 1\ntop = 1\nmax-pending = 1"
    settings = load("--seed", "3", SEED="2", TOP="2", toml=toml)
    assert [settings[name] for name in ("seed", "top", "max_pending", "partitions")] == [3, 2, 1, 6]


def test_a_flag_that_is_zero_or_off_still_wins(load):
    settings = load("--no-center", "--seed", "0", CENTER="true", toml="seed = 5")
    assert (settings["center"], settings["seed"]) == (False, 0)


def test_a_variable_can_name_the_file_and_an_empty_one_is_unset(load):
    assert load(CONFIG="r.toml", NAME="", toml='name = "eu"')["name"] == "eu"


def test_lists_and_pairs_from_each_source(load):
    for settings in (
        load("--watch", "a", "--watch", "b,c", "--range", "-1", "1", WATCH='["replaced"]'),
        load(WATCH='["a", "b,c"]', RANGE="[-1, 1]"),
        load(toml='watch = ["a", "b,c"]\nrange = [-1, 1]'),
    ):
        assert (settings["watch"], settings["range"]) == (("a", "b,c"), (-1, 1))


def test_text_that_looks_like_json_stays_text(load):
    settings = load(NAME="123", SASL_MECHANISM="PLAIN", SASL_USERNAME="null", SASL_PASSWORD='["p"]')
    assert (settings["name"], settings["sasl_username"]) == ("123", "null")
    assert settings["sasl_password"].get_secret_value() == '["p"]'


@pytest.mark.parametrize(
    ("flags", "others", "message"),
    [
        (["--epsilon", "0.7"], {}, "--epsilon is '0.7': it should be less than or equal to 0.5"),
        (["--epsilon", "nan"], {}, "--epsilon is 'nan'"),
        (["--half-life", "inf"], {}, "--half-life is 'inf'"),
        (["--range", "1", "0"], {}, "--range is ('1', '0'): the first number should be less"),
        (["--name", "a\x1b/"], {}, r"--name is 'a\x1b/'"),
        (["--tls-ca-file", "absent"], {}, "--tls-ca-file is 'absent'"),
        (["--brokers", "u:hunter2@host:1"], {}, "--brokers is not valid: it should be HOST:PORT"),
        (["--sasl-password", "hunter2"], {}, "SASL needs --sasl-mechanism"),
        ([], {"METRICS_PORT": "tcp://10.0.0.1:80"}, "REGRETD_METRICS_PORT is 'tcp://10.0.0.1:80'"),
        ([], {"LOG_FORMAT": "xml"}, "REGRETD_LOG_FORMAT is 'xml': it should be 'text' or 'json'"),
        ([], {"WATCH": "eu"}, "REGRETD_WATCH should be a JSON list"),
        ([], {"RANGE": "0,1"}, "REGRETD_RANGE"),
        ([], {"CLIENT_PROPERTY": "a=hunter2"}, "REGRETD_CLIENT_PROPERTY should be a JSON list"),
        ([], {"toml": "partitions = 0"}, "partitions in r.toml is 0"),
        ([], {"toml": 'watch = "eu"'}, "watch in r.toml is 'eu': it should be a list"),
        ([], {"toml": "sasl_password = ['hunter2']"}, "sasl_password in r.toml is not valid"),
        ([], {"toml": "sasl_password = hunter2"}, "r.toml cannot be read as TOML"),
        ([], {"toml": "broker = 'hunter2'"}, "'broker', which is not a setting; did you mean brokers?"),
        ([], {"toml": "[kafka]\nbrokers = 'a:1'"}, "not in a table"),
        ([], {"toml": "half_life = 1\nhalf-life = 2"}, "one setting twice"),
        ([], {"toml": b"name = '\xff'"}, "not UTF-8"),
    ],
)
def test_a_bad_setting_is_named_where_it_stands(load, flags, others, message):
    with pytest.raises(BadSettings) as caught:
        load(*flags, **others)
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)
