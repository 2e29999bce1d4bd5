from types import SimpleNamespace
from unittest.mock import patch

import polars as pl
import pytest

from protorad_schemas.tables import EMBEDDINGS, IMAGE_LABELS
from protorad_storage.workspace import Workspace

from support import NEGATIVE, POSITIVE, make_counts, make_reports, snapshot_directory

KNEE = "MRI KNEE\nFINDINGS: Complete tear of the ACL."


@pytest.fixture(scope="module")
def dry_run(module_workspace):
    workspace = module_workspace.copy()
    texts = [f"{POSITIVE} Called Dr. Okafor.", NEGATIVE, KNEE, ""]
    workspace.write_inbox_file("south/history/a.csv", make_reports(*texts, patient_id=list("1234")))
    lake = workspace.directory / "lake"
    lake_before = snapshot_directory(lake)
    output = " ".join(workspace("backfill", "south", "--dry-run").out.split())
    return SimpleNamespace(output=output, lake=lake, lake_before=lake_before)


@pytest.mark.parametrize(
    "expected",
    [
        "Rows to read: 4",
        "patient_id 100%",
        "text is empty 25%",
        "NAME 33%",
        "knee 33%",
        "pleural_effusion 67% 67%",
    ],
)
def test_dry_run_prints_the_profile(dry_run, expected):
    assert expected in dry_run.output


def test_dry_run_does_not_modify_the_lake(dry_run):
    assert snapshot_directory(dry_run.lake) == dry_run.lake_before


@pytest.fixture(scope="module")
def backfilled(module_workspace):
    """A history of three reports, the first of which a nightly run has labelled `present`."""
    workspace = module_workspace.copy()
    workspace.write_settings("shard_size: 2")
    workspace.write_inbox_file("south/a.csv", make_reports(POSITIVE))
    workspace("nightly")
    history_path = workspace.directory.parent / "old.csv"
    make_reports(NEGATIVE, NEGATIVE, POSITIVE).write_csv(history_path)
    command = ("backfill", "south", "--from", history_path)
    return SimpleNamespace(workspace=workspace, command=command, err=workspace(*command).err)


def test_backfill_reports_progress_per_shard(backfilled):
    assert "south: 2 of 3" in backfilled.err


def test_history_does_not_supersede_a_nightly_report(backfilled):
    expected = {"r0": "present", "r1": "absent", "r2": "present"}
    assert backfilled.workspace.get_label_by_report() == expected


def test_labels_of_an_unaudited_institution_need_review(backfilled):
    assert set(backfilled.workspace.export_labels()["reason"]) == {"new institution"}


def test_second_backfill_ingests_nothing(backfilled):
    workspace = backfilled.workspace
    assert "Nothing new" in workspace(*backfilled.command).err
    assert workspace.get_counts("south") == make_counts(received=4, labelled=3, duplicates=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["south"], "Put the historical reports there"),
        (["../south"], "Name the institution"),
        (["south", "--from", "nowhere"], "The --from path does not exist"),
    ],
)
def test_invalid_history_is_rejected(module_workspace, arguments, message):
    assert message in module_workspace("backfill", *arguments, expect=1).err


@pytest.fixture(scope="module")
def compacted_workspace(module_workspace):
    workspace = module_workspace.copy()
    deliveries = [
        make_reports(POSITIVE, ""),
        make_reports(NEGATIVE, POSITIVE),
        make_reports(POSITIVE, prefix="c"),
        make_reports(POSITIVE, NEGATIVE),  # a superseded version again, and a correction
    ]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("protorad_storage.lake.compaction.MAX_SMALL_SHARD_COUNT", 2)
        for index, reports in enumerate(deliveries):
            workspace.write_inbox_file(f"north/{index}.csv", reports)
            workspace("nightly")
    return workspace


def test_compaction_merges_small_shards(compacted_workspace):
    commit_log = Workspace(compacted_workspace.directory).open_commit_log("north")
    assert len(commit_log.list_shards()) == 2


def test_compaction_preserves_labels_and_counts(compacted_workspace):
    expected_labels = {"c0": "present", "r0": "absent", "r1": "absent"}
    expected_counts = make_counts(received=7, labelled=3, duplicates=3, quarantined=1)
    assert compacted_workspace.get_label_by_report() == expected_labels
    assert compacted_workspace.get_counts() == expected_counts


def test_compaction_leaves_no_orphan_files(compacted_workspace):
    commit_log = Workspace(compacted_workspace.directory).open_commit_log("north")
    expected_files = commit_log.state.list_files() | set(commit_log.state.retired)
    assert set(commit_log.partition.list_files()) == expected_files


def test_corrupt_checkpoint_is_rebuilt_from_the_manifests(compacted_workspace):
    workspace = compacted_workspace.copy()
    (workspace.directory / "lake/checkpoints/institution=north/state.json").write_text("{")
    assert workspace.get_state() == compacted_workspace.get_state()


@pytest.fixture(scope="module")
def embedding_cache_runs(module_workspace):
    """The same second run with a warm cache and with deleted embeddings."""
    from protorad_tasks.embedding.encoder import Encoder

    warm = module_workspace.copy()
    warm.write_inbox_file("north/a.csv", make_reports(POSITIVE))
    warm("nightly")
    warm.write_inbox_file("north/b.csv", make_reports(POSITIVE, NEGATIVE, prefix="b"))
    cold = warm.copy()
    for path in (cold.directory / "lake" / EMBEDDINGS.name).rglob("*.parquet"):
        path.unlink()

    def run_nightly(workspace):
        with patch.object(Encoder, "encode", autospec=True, side_effect=Encoder.encode) as spy:
            workspace("nightly")
        texts = [passage.text for call in spy.call_args_list for passage in call.args[1]]
        return SimpleNamespace(encoded_texts=texts, labels=workspace.export_labels().drop("run"))

    with patch("protorad_tasks.embedding.stage._MIN_CACHE_LOOKUP_COUNT", 1):
        return SimpleNamespace(warm=run_nightly(warm), cold=run_nightly(cold))


def test_cached_sentence_is_not_encoded_again(embedding_cache_runs):
    assert embedding_cache_runs.warm.encoded_texts == ["No pleural effusion."]


def test_missing_embedding_cache_gives_the_same_labels(embedding_cache_runs):
    assert len(embedding_cache_runs.cold.encoded_texts) == 2
    assert embedding_cache_runs.cold.labels.equals(embedding_cache_runs.warm.labels)


def test_profile_counts_unreadable_images_under_their_own_reason(workspace, monkeypatch):
    images = pl.DataFrame({"problem": ["the image is corrupt"]})
    no_labels = IMAGE_LABELS.from_rows()
    monkeypatch.setattr("protorad_flows.run_context.RunContext.image_labeller", None)
    monkeypatch.setattr(
        "protorad_flows.nightly.encode_images",
        lambda rows, _: images.with_columns(rows.drop_nulls("image")["report_id"]),
    )
    monkeypatch.setattr("protorad_flows.nightly.label_images", lambda *_: (no_labels, no_labels))
    workspace.write_settings("images: {model: unused}")
    reports = make_reports(POSITIVE, NEGATIVE, image=["a.png", None])
    workspace.write_inbox_file("south/history/a.csv", reports)
    assert (
        "Quarantined: the image is corrupt 50%\n" in workspace("backfill", "south", "--dry-run").out
    )
