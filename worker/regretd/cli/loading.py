"""Settings from flags, then variables, then a TOML file."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, create_model
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from regretd.cli.options import flag
from regretd.contract.rejections import shown
from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import BadSettings
from regretd.http.settings import Serving
from regretd.monitoring.settings import Monitoring
from regretd.streaming.settings import Connection, Topics, WorkerSettings

MODELS = (Connection, Topics, WorkerSettings, Monitoring, Serving, LearnerSettings, Limits)
PREFIX = "REGRETD_"


def load(models: Mapping[str, type[BaseModel]], flags: Mapping[str, Any], config: Path | None) -> dict[str, BaseModel]:
    in_file, loaded = _read(config) if config else {}, {}
    for argument, model in models.items():
        sources = {f"{{name}} in {config}": in_file, PREFIX + "{upper}": _variables(model), "{flag}": flags}
        values = {name: source[name] for source in sources.values() for name in model.model_fields if name in source}
        try:
            loaded[argument] = model.model_validate(values, strict=False)
        except ValidationError as error:
            raise BadSettings(_explain(error, model, sources)) from None
    return loaded


def _variables(model: type[BaseModel]) -> dict[str, Any]:
    fields: dict[str, Any] = {name: (field.annotation, None) for name, field in model.model_fields.items()}
    source = EnvSettingsSource(
        create_model("Variables", __base__=BaseSettings, **fields), env_prefix=PREFIX, env_ignore_empty=True
    )
    try:
        return source()
    except SettingsError as error:
        name = str(error).split('"')[1].upper()
        example = 'object, such as {"a": {"max": 0.5}}' if name == "SHARES" else 'list, such as ["a", "b"]'
        raise BadSettings(f"{PREFIX}{name} should be a JSON {example}") from None


def _read(config: Path) -> dict[str, Any]:
    """One file can serve every command, so it may hold any command's settings, but nothing else."""
    try:
        document = tomllib.loads(config.read_text("utf-8-sig"))
    except UnicodeError:
        raise BadSettings(f"{config} is not UTF-8; save it as that") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise BadSettings(f"{config} cannot be read as TOML: {error}") from None
    values = {name.lower().replace("-", "_"): value for name, value in document.items()}
    known = [name for model in MODELS for name in model.model_fields]
    if len(values) < len(document):
        raise BadSettings(f"{config} has one setting twice, under two spellings")
    for name in values.keys() - known:
        likely = "".join(f"; did you mean {match}?" for match in difflib.get_close_matches(name, known, 1))
        advice = "; write settings at the top level, not in a table" if isinstance(values[name], dict) else likely
        raise BadSettings(f"{config} has {shown(name)}, which is not a setting{advice}")
    return values


def _explain(error: ValidationError, model: type[BaseModel], sources: Mapping[str, Mapping[str, Any]]) -> str:
    fault = error.errors()[0]
    advice = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    advice = advice.replace("a valid tuple", "a list")
    if not fault["loc"]:
        return advice
    name = str(fault["loc"][0])
    *_, (where, source) = (each for each in sources.items() if name in each[1])
    secret = "SecretStr" in str(model.model_fields[name].annotation) or "@" in str(source[name])
    where = where.replace("{name}", name).replace("{upper}", name.upper()).replace("{flag}", flag(name))
    return f"{where} is {'not valid' if secret else shown(source[name])}: {advice}"
