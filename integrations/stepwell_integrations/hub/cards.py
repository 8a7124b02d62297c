"""The README files. The Hub takes a repository's settings from their front matter."""

import json
from typing import Any

_MADE_BY = "Experiment runs, tracked with Stepwell."


def static_space(project: str) -> str:
    return _card(_MADE_BY, title=project, sdk="static")


def live_space(name: str, port: int) -> str:
    return _card("A Stepwell team server.", title=name, sdk="docker", app_port=port)


def dataset(project: str, id: str) -> str:
    text = f"{_MADE_BY} To load them:\n\n    stepwell import hf://datasets/{id} --project NAME"
    tables = [{"config_name": "metrics", "data_files": "metrics.parquet"}]
    return _card(text, pretty_name=project, configs=tables)


def _card(text: str, **settings: Any) -> str:
    """JSON is YAML, and keeps any project's name a string."""
    fields = {**settings, "tags": ["stepwell"]}.items()
    lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in fields)
    return "\n".join(["---", *lines, "---", "", text, ""])
