"""For plugins with data of their own: kinds of record, and the form in which records travel."""

from stepwell.features.console.screen import Screen
from stepwell.kernel.records.labels import checked_kind
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import registry
from stepwell.kernel.tracking.endings import stop_reason
from stepwell.reading.definitions import project_key

__all__ = ["Records", "Screen", "project_key", "register_kind", "stop_reason"]


def register_kind(name: str, public: bool = False) -> None:
    """Declare a kind for `run.record`. A published export holds only those that are `public`."""
    if checked_kind(name) not in registry.kinds:
        registry.register(registry.Feature([registry.Kind(name, public)]))
