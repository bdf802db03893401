"""One flag for each field of the settings models."""

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

Command = Callable[..., None]


def settings_options(**models: type[BaseModel]) -> Callable[[Command], Command]:
    """Add the models' flags and --config to a command, and pass it each model, validated, under its name."""
    fields = {name: field for model in models.values() for name, field in model.model_fields.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_settings(config: Path | None, **arguments: Any) -> None:
            from regretd.cli.loading import load

            flags = {name: value for name in fields if (value := arguments.pop(name)) not in (None, ())}
            command(**arguments, **load(models, flags, config))

        decorated: Command = with_settings
        for name, field in reversed(fields.items()):
            decorated = _option(name, field)(decorated)
        about = "A TOML file of settings. Flags win over REGRETD_* variables, and those over the file."
        path = click.Path(exists=True, dir_okay=False, path_type=Path)
        return click.option("--config", type=path, envvar="REGRETD_CONFIG", help=about)(decorated)

    return decorate


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(name: str, field: FieldInfo) -> Callable[[Command], Command]:
    """Values stay text here: pydantic is their one judge, wherever they come from."""
    parts = list(_parts(field.annotation))
    shown_default = "" if field.default in (None, ()) else f"  [default: {field.default}]"
    about = f"{field.description}{shown_default}"
    if bool in parts:
        return click.option(f"{flag(name)}/--no-{flag(name)[2:]}", default=None, help=about)
    if choices := [choice for part in parts if get_origin(part) is Literal for choice in get_args(part)]:
        return click.option(flag(name), type=click.Choice(choices, case_sensitive=False), help=about)
    if Path in parts:
        return click.option(flag(name), type=click.Path(dir_okay=False), help=about)
    if any(get_origin(part) is dict for part in parts):
        return click.option(flag(name), type=json.loads, metavar="JSON", help=about)
    if Ellipsis in parts:
        return click.option(flag(name), multiple=True, help=about)
    if any(get_origin(part) is tuple for part in parts):
        return click.option(flag(name), nargs=2, metavar="LOW HIGH", help=about)
    return click.option(flag(name), metavar="NUMBER" if int in parts or float in parts else "TEXT", help=about)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
