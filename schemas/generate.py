"""Write the JSON Schemas from the pydantic models: `python -m schemas.generate`."""

import json
import re
from pathlib import Path
from typing import Any

from regretd.contract.decisions import Decision
from regretd.contract.events import ACTIONS, event_adapter
from regretd.contract.rejections import Rejection
from regretd.contract.settings import Limits

FOLDER = Path(__file__).parent


def _has(field: str) -> dict[str, Any]:
    return {"required": [field], "properties": {field: {"not": {"type": "null"}}}}


def files() -> dict[Path, str]:
    event = event_adapter(Limits().max_magnitude).json_schema()
    outcome_alone = _has("outcome") | {"not": _has("forecasts")}
    special = {"outcome": outcome_alone, "failure": _has("failure") | {"properties": {"failure": {"const": True}}}}
    event["oneOf"] = [special.get(action) or _has(action) for action in ACTIONS]
    schemas = {"event": event, "decision": Decision.model_json_schema(), "rejection": Rejection.model_json_schema()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {FOLDER / f"{name}.schema.json": _text(dialect | schema) for name, schema in schemas.items()}


def _text(schema: dict[str, Any]) -> str:
    """pydantic would spell out the type of a number in the name of each generic model."""
    return re.sub(r"(ComplexVector|ComplexMatrix|Served)_\w+", r"\1", json.dumps(schema, indent=2)) + "\n"


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
