import json
import os

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.inference.weights.contents import Files, find_base, read_contents
from tests.support.weights import scripted_weights, write_weights

ADAPTER, INDEX = "adapter_model.safetensors", "model.safetensors.index.json"


def kind_of(folder):
    return read_contents(Files.on_disk(folder)).kind


def sharded(tmp_path, *shards):
    folder = scripted_weights(tmp_path, "big", "full")
    (folder / "model.safetensors").rename(folder / "1.safetensors")
    (folder / INDEX).write_text(
        json.dumps({"weight_map": dict(zip(("word.weight", "more"), shards, strict=False))})
    )
    return folder


def test_the_files_tell_an_adapter_from_a_whole_model(tmp_path):
    assert kind_of(scripted_weights(tmp_path, "small")) == "lora"
    assert kind_of(scripted_weights(tmp_path, "whole", "full")) == "full"
    assert kind_of(sharded(tmp_path, "1.safetensors")) == "full"


def test_a_model_that_lacks_a_shard_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"2\.safetensors cannot be read"):
        kind_of(sharded(tmp_path, "1.safetensors", "2.safetensors"))


def test_a_tensor_that_the_index_lists_in_vain_or_two_files_hold_is_refused(tmp_path):
    folder = sharded(tmp_path, "1.safetensors", "1.safetensors")
    with pytest.raises(BadInput, match="lists more, which no shard holds"):
        kind_of(folder)
    (folder / INDEX).unlink()
    (folder / "model.safetensors").hardlink_to(folder / "1.safetensors")
    with pytest.raises(BadInput, match=r"has word\.weight, and so has another file"):
        kind_of(folder)


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The folder of org/model in the Hugging Face cache."""
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    (tmp_path / "hub/models--org--model/refs").mkdir(parents=True)
    return tmp_path / "hub/models--org--model"


def snapshot(cached, commit, downloaded):
    tensors = {commit: ("U8", [1], b"1")}
    folder = write_weights(cached / "snapshots" / commit, "full", tensors)
    os.utime(folder, (downloaded, downloaded))
    return folder


def test_a_base_model_is_found_in_its_folder_or_in_the_hubs_cache(tmp_path, cached):
    folder = snapshot(cached, "abc", downloaded=1)
    snapshot(cached, "def", downloaded=2)
    (cached / "refs" / "main").write_text("abc")
    assert list(find_base("org/model").tensors) == list(find_base(str(folder)).tensors) == ["abc"]
    assert [find_base(name) for name in ("org/other", "a" * 300, "\0", str(tmp_path))] == [None] * 4


def test_a_base_model_that_was_downloaded_by_its_commit_is_found(cached):
    snapshot(cached, "old", downloaded=1)
    snapshot(cached, "new", downloaded=2)
    assert list(find_base("org/model").tensors) == ["new"]

    (snapshot(cached, "only-a-tokenizer", downloaded=3) / "model.safetensors").unlink()
    (cached / "refs" / "main").write_text("only-a-tokenizer")
    assert list(find_base("org/model").tensors) == ["new"]


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        (ADAPTER, lambda data: data[:-2], "lacks its last 2 bytes"),
        (ADAPTER, lambda data: data[:20], "is not a safetensors file"),
        (ADAPTER, lambda _: b"", "is not a safetensors file"),
        (ADAPTER, lambda _: b"version https://git-lfs", "is not a safetensors file"),
        (ADAPTER, None, "published as safetensors"),
        ("adapter_config.json", lambda data: data.replace(b"LORA", b"IA3"), "peft_type is 'IA3'"),
        ("adapter_config.json", lambda data: data[:-1], "cannot be read"),
        ("adapter_config.json", lambda _: b"[]", "must hold a JSON object"),
        ("adapter_config.json", None, "has neither"),
    ],
)
def test_a_damaged_adapter_is_refused_with_the_file_at_fault(tmp_path, name, change, complaint):
    path = scripted_weights(tmp_path, "small") / name
    if change:
        path.write_bytes(change(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(BadInput, match=complaint) as refusal:
        kind_of(path.parent)
    assert name in str(refusal.value)
