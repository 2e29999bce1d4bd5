"""The workspace's secret key, which maps identifiers to pseudonyms."""

import hmac
import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class PseudonymKey:
    secret: bytes = field(repr=False)

    def pseudonymize(self, kind: str, *values: str | None) -> str:
        """Return HMAC-SHA256 truncated to 128 bits. `kind` separates patient 7 from report 7."""
        return hmac.digest(self.secret, json.dumps([kind, *values]).encode(), "sha256")[:16].hex()
