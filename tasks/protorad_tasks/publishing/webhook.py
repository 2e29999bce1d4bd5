"""Sending drift alerts to the workspace's webhook."""

from collections.abc import Mapping
from html import escape
from typing import Any

import httpx

_MAX_ALERT_LINE_COUNT = 20
_TIMEOUT_SECONDS = 15


def send_alerts(url: str, alerts: Mapping[str, list[dict[str, Any]]], page_uri: str) -> str | None:
    """POST each institution's `alerts`. Return an error message without `url`, often a secret."""
    lines = [f"{name}: {alert['message']}" for name in alerts for alert in alerts[name]]
    title = f"protorad has new drift alerts: {len(lines)}"
    text = "\n".join([title, *lines[:_MAX_ALERT_LINE_COUNT], page_uri])
    # Chat tools parse < and & as markup.
    body = {"text": escape(text, quote=False), "institutions": alerts}
    try:
        response = httpx.post(url, json=body, timeout=_TIMEOUT_SECONDS)
        if response.is_success:
            return None
        cause = f"status {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = type(error).__name__
    return f"The webhook failed ({cause}). Check `webhook` in protorad.yaml; the next run retries."
