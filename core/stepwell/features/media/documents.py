"""`stepwell.Html` and `stepwell.Markdown`."""

import io
import os
import re
from pathlib import Path
from typing import Any

from stepwell.features.media.base import MediaFile, RichValue, Save
from stepwell.kernel.records.encoding import UnstorableError, storable_text

_WHOLE_PAGE = re.compile(r"\ufeff?\s*<(!doctype|html)", re.IGNORECASE)
_PAGE_START = (
    '<!doctype html><meta charset="utf-8">'
    "<style>body{font-family:sans-serif}img,svg{max-width:100%;height:auto}</style>"
)


class Markdown(RichValue):
    """Text that is stored in the row, and listed as a report."""

    TYPE = "trackio.markdown"

    def __init__(self, text: str = "") -> None:
        self.text = str(text)

    def _fields(self, save: Save) -> dict[str, Any]:
        return {"_value": self.text}


class Html(MediaFile):
    """Markup, an `.html` file, an open file, or a matplotlib or Plotly figure.

    With `inject`, a fragment is made into a page.
    """

    TYPE = "trackio.html"

    def __init__(
        self, data: Any, inject: bool = True, data_is_not_path: bool = False, caption: object = None
    ) -> None:
        names_file = isinstance(data, str) and not data_is_not_path and _names_page(data)
        path = data if names_file or isinstance(data, Path) else None
        super().__init__(path, caption, lambda: (_page(_markup(data), inject), "html"))


def _names_page(text: str) -> bool:
    return text[-5:].lower().endswith((".html", ".htm")) and os.path.isfile(text)


def _page(markup: str, inject: bool) -> bytes:
    start = _PAGE_START if inject and not _WHOLE_PAGE.match(markup) else ""
    return storable_text(start + markup).encode()


def _markup(data: Any) -> str:
    if isinstance(data, str):
        return data
    if isinstance(data, bytes):
        return data.decode()
    if hasattr(data, "to_plotly_json"):
        return str(data.to_html(include_plotlyjs="cdn"))  # the library would add 5 MB to each
    if hasattr(data, "to_jshtml"):
        return str(data.to_jshtml())
    if hasattr(data, "savefig"):
        data.savefig(drawing := io.StringIO(), format="svg", bbox_inches="tight")
        return "<svg" + drawing.getvalue().partition("<svg")[2]
    if hasattr(data, "read"):
        if data.seekable():
            data.seek(0)
        return _markup(data.read())
    raise UnstorableError(f"a {type(data).__name__} is not markup, a file or a figure")
