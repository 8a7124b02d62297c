"""The keys under which the values that a Transformers trainer logs are stored."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def key_for(key: str) -> str:
    stage, _, rest = key.partition("_")
    return f"{stage}/{rest}" if rest and stage in ("eval", "test") else f"train/{key}"
