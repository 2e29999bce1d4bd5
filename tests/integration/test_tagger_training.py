import pytest
import transformers

import protorad

from support import MINILM, make_reports

FINDING = "severe_foraminal_stenosis"
# No rule matches this level spelling.
REPORTS = make_reports("MRI CERVICAL SPINE\nFINDINGS: At C5=6 there is severe foraminal stenosis.")


@pytest.fixture(scope="module")
def tagger_directory(module_workspace, tmp_path_factory):
    """A tagger that `train-tagger` wrote to the subdirectory `tagger` of `module_workspace`."""
    backbone = tmp_path_factory.mktemp("backbone")
    transformers.set_seed(0)
    config = transformers.BertConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=30,
    )
    transformers.BertForMaskedLM(config).save_pretrained(backbone)
    transformers.AutoTokenizer.from_pretrained(MINILM).save_pretrained(backbone)
    directory = module_workspace.directory / "tagger"
    options = ("--backbone", backbone, "--steps", 120, "--learning-rate", 0.03)
    module_workspace("train-tagger", "--out", directory, *options)
    return directory


@pytest.fixture(scope="module")
def tagger_workspace(module_workspace, tagger_directory):
    """A workspace with a finding that was fitted with the tagger, and one pending report."""
    module_workspace.write_settings("tagger: tagger")
    module_workspace("fit", FINDING)
    module_workspace.write_inbox_file("north/a.csv", REPORTS)
    return module_workspace


def test_train_tagger_rejects_non_empty_output_directory(cli, tagger_directory):
    result = cli("train-tagger", "--out", tagger_directory)
    assert result.code == 1
    assert "is not empty" in result.err


def test_trained_tagger_finds_level_that_the_rules_miss(tagger_directory):
    labels = protorad.fit(FINDING, tagger=tagger_directory).label(REPORTS)
    assert protorad.segment(REPORTS, FINDING).is_empty()
    assert labels.select("segment", "label").rows() == [("C5-C6", "present")]


def test_nightly_uses_the_configured_tagger(tagger_workspace):
    workspace = tagger_workspace.copy()
    workspace("nightly")
    assert workspace.export_labels().select("segment", "label").rows() == [("C5-C6", "present")]


def test_nightly_fails_if_the_tagger_setting_is_removed(tagger_workspace):
    workspace = tagger_workspace.copy()
    workspace.write_settings("")
    assert "Restore `tagger`" in workspace("nightly", expect=1).err


@pytest.mark.parametrize(("name", "message"), [(".", "cannot be loaded"), ("tiny", "train-tagger")])
def test_invalid_tagger_error_states_the_remedy(tiny_backbone, name, message):
    with pytest.raises(protorad.ProtoradError, match=message):
        protorad.segment(REPORTS, FINDING, tagger=tiny_backbone.parent / name)
