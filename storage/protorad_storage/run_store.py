"""The stored summaries of runs that processed reports or failed."""

from protorad_schemas.summary import RunSummary
from protorad_storage.object_store import ObjectStore


class RunStore:
    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    def save_summary(self, summary: RunSummary) -> None:
        content = summary.model_dump_json(indent=1, exclude={"page"}).encode()
        self._store.write_bytes(f"runs/{summary.run}.json", content)

    def list_run_ids(self) -> list[str]:
        """List the IDs, oldest first."""
        names = self._store.list_children("runs", kind="file", suffix=".json")
        return [name.removesuffix(".json") for name in names]

    def load_summary(self, run_id: str) -> RunSummary:
        path = f"runs/{run_id}.json"
        return RunSummary.parse_content(self._store.read_bytes(path), self._store.get_uri(path))

    def erase_institution(self, institution: str) -> None:
        for summary in map(self.load_summary, self.list_run_ids()):
            if institution in (*summary.institutions, *summary.alerts):
                summary.institutions.pop(institution, None)
                summary.alerts = [name for name in summary.alerts if name != institution]
                self.save_summary(summary)
