"""Environment variables that libraries read on import. Each top-level package sets them first."""

import os

_TELEMETRY_OPT_OUTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
# The Hub's HTTP client passes its timeout to epoll, which overflows above 24 days.
_MAX_HUB_TIMEOUT_SECONDS = 86_400


def configure_environment() -> None:
    for name, value in _TELEMETRY_OPT_OUTS.items():
        os.environ.setdefault(name, value)
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        if os.environ.get(name, "").isdigit():
            os.environ[name] = str(min(int(os.environ[name]), _MAX_HUB_TIMEOUT_SECONDS))
