"""Prints alerts."""

import stepwell

_LONGEST_TEXT = 500


@stepwell.hookimpl
def stepwell_alert_raised(run: stepwell.Run, alert: stepwell.Alert) -> None:
    step = "" if alert.step is None else f", step {alert.step}"
    text = (alert.text or "").strip().partition("\n\n")[0]  # output is on the terminal already
    words = " ".join(f"{alert.title}: {text}".split()) if text else alert.title
    shown = words if len(words) <= _LONGEST_TEXT else f"{words[:_LONGEST_TEXT]}..."
    stepwell.notify(f"[{alert.level.upper()}] {shown} (run {run.name!r}{step})")
