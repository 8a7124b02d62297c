"""The JSON that each kind of webhook takes. In none of them can text mention anyone."""

from typing import Any
from urllib.parse import urlsplit

from stepwell import Alert, Run

_COLOURS = {"info": 0x3B82F6, "warn": 0xF59E0B, "error": 0xDC2626}


def payload_for(url: str, run: Run, alert: Alert) -> dict[str, Any]:
    address = urlsplit(url)
    site = ".".join((address.hostname or "").split(".")[-2:])
    if site in ("slack.com", "slack-gov.com"):
        return _slack(run, alert)
    if site in ("discord.com", "discordapp.com"):
        return _discord(run, alert)
    fields = {name: value for name, value in alert._asdict().items() if name != "webhook_url"}
    return {**fields, "project": run.project, "run": run.name, "run_id": run.id}


def _slack(run: Run, alert: Alert) -> dict[str, Any]:
    def plain(text: str, limit: int) -> dict[str, Any]:
        return {"type": "plain_text", "text": _slack_escaped(text, limit), "emoji": False}

    blocks = [{"type": "header", "text": plain(_heading(alert), 150)}]
    if alert.text:
        blocks.append({"type": "section", "text": plain(alert.text, 3000)})
    return {
        "text": _slack_escaped(_heading(alert), 150),  # shown in notifications
        "mrkdwn": False,
        "parse": "none",
        "blocks": [*blocks, {"type": "context", "elements": [plain(_place(run, alert), 2000)]}],
    }


def _discord(run: Run, alert: Alert) -> dict[str, Any]:
    embed = {
        "title": _cut(_heading(alert), 256),
        "description": _cut(alert.text or "", 4096),
        "footer": {"text": _cut(_place(run, alert), 1024)},
        "color": _COLOURS[alert.level],
    }
    return {"embeds": [embed], "allowed_mentions": {"parse": []}}


def _heading(alert: Alert) -> str:
    return f"[{alert.level.upper()}] {alert.title}"


def _place(run: Run, alert: Alert) -> str:
    return f"{run.project} / {run.name}" + ("" if alert.step is None else f", step {alert.step}")


def _slack_escaped(text: str, limit: int) -> str:
    """Slack's mentions are written in angle brackets."""
    return _cut(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"), limit)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
