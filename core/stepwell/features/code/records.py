"""The record of a snapshot. It names a media file, which thereby follows the run everywhere."""

from stepwell.kernel.state.registry import Feature, Kind

CODE = "code"
FOLDER = "_code/0"  # below the project's media, shaped like a step's folder for `gc` to look in
MOST_FILES = 5000
LARGEST_FILE = 1 << 20
LARGEST_TREE = 20 << 20
REDACTED_MARK = b"redacted"  # the comment of a member of the zip file


FEATURE = Feature([Kind(CODE)])
