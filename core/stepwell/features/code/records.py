"""The record of a snapshot. It names a media file, which thereby follows the run everywhere."""

from typing import TypedDict

from stepwell.kernel.state.registry import Feature, Kind

CODE = "code"
FOLDER = "_code/0"  # below the project's media, shaped like a step's folder for `gc` to look in
MOST_FILES = 5000
LARGEST_FILE = 1 << 20
LARGEST_TREE = 20 << 20


class CodeRecord(TypedDict):
    _type: str
    file_path: str  # of a zip file, in which a redacted member has a comment
    root: str
    cwd: str
    command: list[str]
    left_out: dict[str, str]  # the first of such paths, each with the reason
    left_out_count: int
    changed: list[str]  # between `init` and their copy


FEATURE = Feature([Kind(CODE)])
