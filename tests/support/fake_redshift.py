"""A fake Redshift Data API on loopback, which executes statements on PostgreSQL.

It enforces the documented limits of the API and of COPY from Parquet, and proves nothing else.
"""

import io
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pyarrow.parquet as pq

_COPY = re.compile(r"COPY (\S+) FROM '(.+)' IAM_ROLE (default|'arn:.+') FORMAT AS PARQUET MANIFEST")
_PARQUET_TYPES = {
    "varchar": ("BYTE_ARRAY", "String"),
    "int8": ("INT64", "None"),
    "float8": ("DOUBLE", "None"),
    "bool": ("BOOLEAN", "None"),
    "timestamp": ("INT64", "Timestamp(isAdjustedToUTC=false, timeUnit=microseconds"),
}
# Redshift has no indexes and no upsert, truncates TEXT at 256 bytes, and commits at TRUNCATE.
_UNSUPPORTED_SQL = re.compile(r"\b(INDEX|ON CONFLICT|TEXT|TRUNCATE|SET LOCAL)\b")
_PAGE_SIZE = 2


class FakeRedshift(ThreadingHTTPServer):
    def __init__(self, url, s3):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.database_url = url
        self.s3 = s3
        self.requests = []
        self.statements = {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_operation(self, operation, request):
        if operation.endswith("ExecuteStatement"):
            self.requests.append(request)
            sqls = request.get("Sqls") or [request["Sql"]]
            id_ = str(uuid.uuid4())
            assert len(sqls) <= 40 and all(len(sql) < 100_000 for sql in sqls)
            self.statements[id_] = {"Status": "SUBMITTED"}
            threading.Thread(target=self._execute_batch, args=(id_, sqls), daemon=True).start()
            return {"Id": id_}
        statement = self.statements[request["Id"]]
        if operation == "CancelStatement":
            statement["connection"].cancel()
            return {"Status": True}
        if operation == "DescribeStatement":
            return {key: statement[key] for key in ("Status", "Error") if key in statement}
        start = int(request.get("NextToken", 0))
        rows = statement["rows"]
        next_page = {"NextToken": str(start + _PAGE_SIZE)} if rows[start + _PAGE_SIZE :] else {}
        return {
            "Records": [list(map(_encode_field, row)) for row in rows[start : start + _PAGE_SIZE]],
            **next_page,
        }

    def _execute_batch(self, id_, sqls):
        statement = self.statements[id_]
        try:
            with psycopg.connect(self.database_url) as connection:
                statement.update(connection=connection, Status="STARTED")
                # As in Redshift, a transaction sees nothing that commits after its first query.
                connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                cursor = connection.cursor()
                for sql in sqls:
                    assert not _UNSUPPORTED_SQL.search(sql), sql
                    if copy := _COPY.fullmatch(sql):
                        self._copy_rows(cursor, *copy.groups()[:2])
                    else:
                        cursor.execute(re.sub(r" SORTKEY \(.*\)$", "", sql))
                statement["rows"] = cursor.fetchall() if cursor.description else []
            statement["Status"] = "FINISHED"
        except Exception as error:
            statement.update(Error=f"ERROR: {error}", Status="FAILED")

    def _copy_rows(self, cursor, table, manifest):
        columns = cursor.execute(f"SELECT * FROM {table} LIMIT 0").description
        for entry in json.loads(self._read_object(manifest))["entries"]:
            content = self._read_object(entry["url"])
            assert entry["mandatory"] and entry["meta"]["content_length"] == len(content)
            file = pq.ParquetFile(io.BytesIO(content))
            values = file.read().to_pydict().values()
            for column, stored, cells in zip(columns, file.schema, values, strict=True):
                physical, logical = _PARQUET_TYPES[psycopg.adapters.types[column.type_code].name]
                assert stored.physical_type == physical
                assert str(stored.logical_type).startswith(logical)
                assert all(len(v.encode()) <= column.display_size for v in cells if type(v) is str)
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in zip(*values, strict=True):
                    copy.write_row(row)

    def _read_object(self, uri):
        bucket, key = uri.removeprefix("s3://").split("/", 1)
        return self.s3.get_object(Bucket=bucket, Key=key)["Body"].read()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        operation = self.headers["X-Amz-Target"].removeprefix("RedshiftData.")
        if request.get("Database") == "missing":
            status = 400
            response = {"__type": "ValidationException", "message": "No such database"}
        else:
            status = 200
            response = self.server.handle_operation(operation, request)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())

    def log_message(self, *_):
        pass


def _encode_field(value):
    if value is None:
        return {"isNull": True}
    return {"longValue" if isinstance(value, int) else "stringValue": value}
