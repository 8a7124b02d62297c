"""Keeps logged HTML and SVG from running script in the dashboard's origin.

A static host sends no headers of ours, so the protection has to be in the file.
"""

import base64
import html
import mimetypes
from pathlib import PurePath

# Neither the page nor a frame inside it may ask any host for anything.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; media-src data: blob:; font-src data:; form-action 'none'"
)
_PAGES = (".html", ".htm")
_OTHER_MARKUP = (
    ".svg",
    ".svgz",
    ".xhtml",
    ".xht",
    ".shtml",
    ".xml",
    ".xsl",
    ".xslt",
    ".mht",
    ".mhtml",
)


def is_active(name: str) -> bool:
    """Whether a browser that opened the file could run script from it."""
    kind = mimetypes.guess_type(name)[0] or ""
    return name.lower().endswith((*_PAGES, *_OTHER_MARKUP)) or kind.endswith(("html", "xml"))


def wrapped(name: str, content: bytes) -> bytes | None:
    """A file of the same type that shows the content safely. None if the type has no such form."""
    ending = PurePath(name).suffix.lower()
    if ending in _PAGES:
        return (
            f'<!doctype html><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
            '<iframe sandbox="allow-scripts" title="Logged page" '
            'style="position:fixed;inset:0;width:100%;height:100%;border:0" '
            f'srcdoc="{html.escape(content.decode(errors="replace"))}"></iframe>'
        ).encode()
    if ending == ".svg":  # as an image, it runs no script and loads nothing
        return (
            b'<svg xmlns="http://www.w3.org/2000/svg"><image width="100%" height="100%" '
            b'href="data:image/svg+xml;base64,' + base64.b64encode(content) + b'"/></svg>'
        )
    return None
