"""Keeps logged HTML and SVG from running script in the dashboard's origin.

A static host sends no headers of ours, so the protection has to be in the file.
"""

import base64
import html
import mimetypes
import re
from pathlib import Path, PurePath

from stepwell_integrations.dashboard import plotly

# Neither the page nor a frame inside it may ask any host for anything.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; media-src data: blob:; font-src data:; form-action 'none'"
)
_MARKUP = re.compile(r"(?i)\.(\w?html?|mht|xht|svgz?|xml|xslt?)$")
_FOREIGN_SCRIPT = re.compile(r"""(?i)<script[^<>]{0,200}\ssrc=["']?(https?:)?//""")
_SNIFFED_BYTES = 1445  # as in the MIME Sniffing standard
_BLOCKED = "This page needs a script from another host, which is blocked. Download it to see all."
# No policy stops a browser from connecting ahead of what it then refuses. Without scripts, only
# these tags can make it do so, and no spelling but the plain one makes a tag.
_CONNECTING = r"<(link|meta(?! charset=.utf-8. ?\/?>)|i?frame|fencedframe|object|embed|base)\b"
_SCRIPTED = re.compile(r"(?i)<(script|i?frame|object|embed)\b")
_HANDLER = re.compile(r"""(?i)[\s"'/]on[a-z]{3,40}\s*+=""")
_OFFER = """<p id="offer"><button>Run scripts</button>
Scripts and frames are off. They could show your address to another host.</p>"""
# The policy also keeps the inner frame from going to another address, which a sandbox alone allows.
_FRAME = f"""<!doctype html><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<style>
body {{ display: flex; flex-direction: column; height: 100vh; margin: 0; background: #fff }}
iframe {{ flex: 1; min-height: 0; border: 0 }}
p {{ margin: 0; padding: 8px 12px; background: #fff6e0; color: #754300; font: 13px sans-serif }}
p:empty {{ display: none }}
</style>"""
_SHOW = f"""<script>
const [note, offer, frame] = document.querySelectorAll("p, iframe");
const markup = frame.dataset.page;
function show(page) {{
  const draws = frame.sandbox.length;
  frame.srcdoc = draws ? page : page.replace(/{_CONNECTING}/gi, "<wbr ");
  offer.onclick = ({{ target }}) => {{
    if (target === offer) return;
    offer.remove();
    frame.sandbox = "allow-scripts";
    frame.srcdoc = page;
  }};
}}
</script>"""


def is_active(name: str) -> bool:
    """Whether a browser that opened the file could run script from it."""
    kind = mimetypes.guess_type(name)[0] or ""
    return bool(_MARKUP.search(name)) or kind.endswith(("html", "xml"))


def could_pass_as_page(name: str, file: Path) -> bool:
    """Where a name tells no type, as a blob's does not, some hosts and browsers go by the start."""
    with file.open("rb") as content:
        return not name.endswith(".txt") and content.read(_SNIFFED_BYTES).lstrip().startswith(b"<")


def wrapped(name: str, content: bytes) -> bytes | None:
    """A file of the same type that shows the content safely. None if the type has no such form."""
    ending = PurePath(name).suffix.lower()
    if ending in (".html", ".htm"):
        return _framed(content.decode(errors="replace")).encode()
    if ending == ".svg":  # as an image, it runs no script and loads nothing
        return (
            b'<svg xmlns="http://www.w3.org/2000/svg"><image width="100%" height="100%" '
            b'href="data:image/svg+xml;base64,' + base64.b64encode(content) + b'"/></svg>'
        )
    return None


def _framed(markup: str) -> str:
    """Show a page without scripts until the viewer asks. One that only draws figures runs."""
    markup, is_figure = plotly.without_script(markup)
    note = _BLOCKED if _FOREIGN_SCRIPT.search(markup) else ""
    rest = plotly.without_drawing(markup) if is_figure else markup
    is_scripted = bool(_SCRIPTED.search(rest) or _HANDLER.search(markup))
    only_draws = is_figure and not is_scripted and not re.search(_CONNECTING, rest, re.IGNORECASE)
    offer = _OFFER if is_scripted or (is_figure and not only_draws) else "<p></p>"
    return (
        f'{_FRAME}<p>{note}</p>{offer}<iframe sandbox="{"allow-scripts" if only_draws else ""}" '
        f'title="Logged page" data-page="{html.escape(markup)}"></iframe>{_SHOW}'
        + (plotly.ASK_FOR_SCRIPT if is_figure else "<script>show(markup)</script>")
    )
