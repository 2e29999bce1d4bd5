import pytest

from support import ROOT

REDSHIFT_TEMPLATE = "{{redshift: {{database: dev, workgroup: clinical, {}}}}}"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("", "`warehouse` is not set"),
        ("postgresql://me:hunter2@127.0.0.1/db", "move the password"),
        ("postgresql://me:hunter2/x@127.0.0.1/db", "move the password"),
        ("postgresql://127.0.0.1/db?pass%77ord=hunter2", "move the password"),
        ("host=127.0.0.1 password=hunter2", "expected a URL"),
        ("{postgresql: 'postgresql://127.0.0.1', password: hunter2}", "password: unknown key"),
        ("{postgresql: 'postgresql://127.0.0.1', schema: 'a;b'}", "lowercase letters"),
        ("{schema: ours}", "exactly one of `postgresql` and `redshift`"),
        (REDSHIFT_TEMPLATE.format("staging: /tmp"), "expected an s3:// URI"),
        (REDSHIFT_TEMPLATE.format('staging: "s3://b/it\'s"'), "expected an s3:// URI"),
        (REDSHIFT_TEMPLATE.format("staging: 's3://b', copy_role: admin"), "expected a role ARN"),
        (REDSHIFT_TEMPLATE.format("staging: 's3://b', cluster: big"), "`workgroup` and `cluster`"),
    ],
)
def test_invalid_setting_is_rejected_without_printing_password(cli, tmp_path, setting, message):
    (tmp_path / "protorad.yaml").write_text(f"warehouse: {setting}")
    result = cli("-w", tmp_path, "warehouse")
    assert result.code == 1
    assert message in result.err
    assert "hunter2" not in result.err


@pytest.mark.parametrize("dialect", ["postgresql", "redshift"])
def test_committed_ddl_matches_generated_ddl(cli, dialect):
    committed = (ROOT / "infra" / "warehouse" / f"{dialect}.sql").read_text()
    assert committed == cli("warehouse", "--ddl", dialect).out, "Run `make ddl`."
