"""The PostgreSQL client. libpq reads the password, so protorad never handles it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from protorad_schemas.errors import WarehouseError
from protorad_storage.warehouse.sql import SqlBuilder, Step

# The URL can override these. Without them, an unreachable server blocks the load for hours.
_CONNECTION_TIMEOUTS = {"connect_timeout": 15, "keepalives_idle": 60, "tcp_user_timeout": 300_000}
# A hung load loses its lock before a load that waits for that lock times out.
_SET_TIMEOUTS_SQL = (
    "SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL lock_timeout = '30min'"
)


class PostgresDatabase:
    def __init__(self, url: str, schema: str) -> None:
        self.sql = SqlBuilder("postgresql", schema)
        with _translate_errors():
            options: dict[str, Any] = _CONNECTION_TIMEOUTS | conninfo_to_dict(url)
            options |= {"client_encoding": "utf8", "fallback_application_name": "protorad"}
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)

    def fetch_rows(self, statement: str) -> list[tuple[Any, ...]]:
        with _translate_errors():
            return self._connection.execute(statement).fetchall()

    def run_transaction(self, steps: Sequence[Step]) -> None:
        with (
            _translate_errors(),
            self._connection.transaction(),
            self._connection.cursor() as cursor,
        ):
            cursor.execute(_SET_TIMEOUTS_SQL)
            for step in steps:
                if isinstance(step, str):
                    cursor.execute(step)
                    continue
                for frame in step.frames:
                    with cursor.copy(f"COPY {step.table} FROM STDIN (FORMAT csv)") as copy:
                        copy.write(frame.write_csv(include_header=False))

    def acquire_fencing_token(self, statement: str) -> None:
        self.run_transaction([statement])

    def close(self) -> None:
        self._connection.close()


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        message = (error.diag.message_primary or str(error)).partition("\n")[0]
        # A DataError's message quotes the invalid value.
        cause = type(error).__name__ if isinstance(error, psycopg.DataError) else message
        raise WarehouseError(
            f"PostgreSQL: {cause.rstrip('.')}. Check the server, `warehouse` in protorad.yaml, "
            "PGPASSWORD or ~/.pgpass, and the user's privileges."
        ) from None
