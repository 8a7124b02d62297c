"""Remembers what was worked out for blocks of rows, so a live table costs only its new rows."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

_MAX_BYTES = 64 << 20
_OVERHEAD = 1000  # for an entry's key and objects


class RecentAnswers:
    """Holds numpy arrays, which must not be changed. The least recently used go first."""

    def __init__(self) -> None:
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def get(self, key: Hashable, work_out: Callable[[], Any]) -> Any:
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
                return self._held[key]
        answer = work_out()
        with self._lock:
            if self._held.setdefault(key, answer) is answer:
                self._size += answer.nbytes + _OVERHEAD
            while self._size > _MAX_BYTES:
                self._size -= self._held.popitem(last=False)[1].nbytes + _OVERHEAD
        return answer

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[Hashable, Any] = OrderedDict()
        self._size = 0
