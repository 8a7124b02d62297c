"""Stepwell's own calls, beside Trackio's."""

from collections.abc import Sequence
from typing import Any, TypedDict

# Both ends must give this number under this name in `GET /version`. Otherwise they speak Trackio's
# protocol, which every version knows.
VERSION_FIELD, VERSION = "stepwell_protocol", 2
# On each reply of a server that could lose a commit in a crash. It differs after a restart.
LIFE_HEADER = "x-stepwell-life"


class RecordColumns(TypedDict):
    """Records of one kind. Each payload is the JSON text that its run has stored."""

    kind: str
    ids: Sequence[Any]
    steps: Sequence[int]
    timestamps: Sequence[str]
    payloads: Sequence[str]
