"""The package in a process of its own: imports, threads and fork; and model profiles."""

import importlib.resources
import json
import pickle
import subprocess
import sys
import textwrap

import pytest

import rollmark


def run_python(source):
    subprocess.run([sys.executable, "-c", textwrap.dedent(source)], check=True, timeout=300)


def test_import_and_profiles_need_no_pytorch():
    run_python("""
        import sys, rollmark
        assert rollmark.model_profile("gpt2").vocab_size == 50257
        assert "sample" in dir(rollmark) and not hasattr(rollmark, "nope")
        assert "torch" not in sys.modules
    """)


def test_the_version_is_the_programs(program):
    printed = subprocess.run([program, "--version"], capture_output=True, text=True, check=True)
    assert rollmark.__version__ == printed.stdout.strip()


def test_every_public_name_loads_and_type_hints_ship():
    assert all(getattr(rollmark, name) for name in rollmark.__all__)
    assert (importlib.resources.files(rollmark) / "py.typed").is_file()


@pytest.mark.slow
def test_first_use_inside_a_compiled_function():
    run_python("""
        import torch, rollmark

        @torch.compile(fullgraph=True, backend="aot_eager")
        def rescore(logits):
            drawn = rollmark.sample(logits)
            return drawn.unfiltered_logp, rollmark.compat.selective_log_softmax(logits, drawn.token)

        assert torch.equal(*rescore(torch.randn(4, 100)))
    """)


def test_threads_follow_pytorch_and_survive_fork():
    # Only our ops run in parallel here: PyTorch's own OpenMP threads do not survive a fork.
    run_python("""
        import os, signal, torch, rollmark

        torch.set_num_threads(1)
        logits, ids = torch.randn(64, 50257), torch.arange(64)

        def run():
            drawn = rollmark.sample(logits, top_k=50, seed=1)
            return rollmark.selected_logp(logits, ids).tolist(), drawn.token.tolist()

        def threads():
            return len(os.listdir("/proc/self/task"))

        before = threads()
        expected = run()
        assert threads() == before
        torch.set_num_threads(3)
        before = threads()
        assert run() == expected
        assert before < threads() <= before + 3
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if run() == expected else 1)
        assert os.wait()[1] == 0
    """)


def test_a_profile_is_what_the_program_prints(program):
    printed = subprocess.check_output([program, "models", "llama-3-8b", "--json"])
    profile = rollmark.model_profile("llama-3-8b")
    assert profile == json.loads(printed)
    assert profile.keys() == rollmark.ModelProfile.__annotations__.keys()
    assert (profile.vocab_size, profile["num_kv_heads"]) == (128256, 8)
    assert profile.final_logit_softcap is None
    assert pickle.loads(pickle.dumps(profile)).hidden_size == 4096


def test_a_profile_from_a_folder(tmp_path):
    config = {"hidden_size": 64, "vocab_size": 100, "num_attention_heads": 4}
    config |= {"intermediate_size": 256, "num_hidden_layers": 2, "model_type": "llama"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    profile = rollmark.model_profile(tmp_path)
    assert (profile.hidden_size, profile.head_dim) == (64, 16)
    assert any("head_dim" in note for note in profile.notes)


@pytest.mark.parametrize(
    ("name", "message"), [("lama-3-8b", "llama-3-8b"), ("caf\udce9", "caf"), ("a\0b", "null")]
)
def test_a_bad_name_is_a_value_error(name, message):
    with pytest.raises(ValueError, match=message) as caught:
        rollmark.model_profile(name)
    assert caught.type is ValueError
