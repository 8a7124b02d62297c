"""Looks for crashed and stalled runs for as long as a server runs."""

import threading
from pathlib import Path

import stepwell

INTERVAL = 20.0


def watch_until(stopped: threading.Event, folder: Path) -> None:
    threading.Thread(
        target=_watch, args=[stopped, folder], name="stepwell-watcher", daemon=True
    ).start()


def _watch(stopped: threading.Event, folder: Path) -> None:
    from stepwell.plugin_api.watching import FolderWatcher

    watcher, has_failed = FolderWatcher(folder, grace=1.5 * INTERVAL), False
    while not stopped.wait(INTERVAL):
        try:
            watcher.look()
        except Exception as error:  # noqa: BLE001 - the next look may go better
            if not has_failed:
                stepwell.notify(f"Could not look for crashes: {stepwell.describe_error(error)}")
            has_failed = True
