"""Finds out what a framework does not tell its loggers, from the calls that led here."""

import sys
from types import FrameType


def caller(function: str, within: int = 5) -> FrameType | None:
    """Find the frame of a function that led to this call, allowing for a subclass's override."""
    frame: FrameType | None = sys._getframe(2)
    for _ in range(within):
        if frame is None or frame.f_code.co_name == function:
            return frame
        frame = frame.f_back
    return None
