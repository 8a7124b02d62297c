"""Saves files again as they change, for `save(policy="live")` and `"end"`."""

import threading
from collections.abc import Callable

from stepwell.features.media.saving import Copy, file_state, planned_copies
from stepwell.kernel.storage.location import Location

LIVE_SECONDS = 10.0

Wish = tuple[str, str]  # a pattern and its base, both absolute


class FollowedFiles:
    def __init__(
        self, location: Location, run_id: str, store: Callable[[list[Copy]], list[str]]
    ) -> None:
        self._location, self._run_id, self._store = location, run_id, store
        self._is_live: dict[Wish, bool] = {}
        self._copied: dict[Copy, tuple[int, int]] = {}
        self._lock = threading.RLock()
        self._ended = threading.Event()

    def follow(self, pattern: str, base: str, is_live: bool) -> list[str]:
        """Save what matches now, and remember to look again."""
        if is_live and not any(self._is_live.values()):
            threading.Thread(target=self._poll, name="stepwell-files", daemon=True).start()
        self._is_live[pattern, base] = is_live or self._is_live.get((pattern, base), False)
        with self._lock:
            copies = planned_copies(self._location, pattern, base, self._run_id)
            self._changed(copies)
            return self._store(copies)

    def end(self) -> None:
        self._ended.set()
        self._save_changes([*self._is_live])

    def _poll(self) -> None:
        while not self._ended.wait(LIVE_SECONDS):
            self._save_changes([wish for wish, is_live in [*self._is_live.items()] if is_live])

    def _save_changes(self, wishes: list[Wish]) -> None:
        with self._lock:
            for wish in wishes:
                if changed := self._changed(planned_copies(self._location, *wish, self._run_id)):
                    self._store(changed)

    def _changed(self, copies: list[Copy]) -> list[Copy]:
        changed = []
        for copy in copies:
            if (state := file_state(copy.source)) and self._copied.get(copy) != state:
                self._copied[copy] = state
                changed.append(copy)
        return changed
