"""`rollmark.integrations.verl`, against verl's released functions. No Ray cluster is started."""

import importlib
import os
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch

from rollmark import compat
from rollmark.integrations import verl as adapter

pytestmark = pytest.mark.slow


@pytest.fixture
def verl():
    yield pytest.importorskip("verl")
    adapter.disable()


@pytest.fixture
def functional(verl):
    return importlib.import_module("verl.utils.torch_functional")


def assert_as_verl(run, inputs, trained=True, stock=None):
    """`run` gives a tuple of scores. `stock` stands in for it before enable()."""

    def results(function):
        scores = function()
        if not trained:
            return scores
        torch.manual_seed(1)
        loss = sum((each * torch.randn_like(each)).sum() for each in scores)
        return scores, torch.autograd.grad(loss, inputs)

    theirs = results(stock or run)
    adapter.enable()
    torch.testing.assert_close(results(run), theirs, rtol=1e-4, atol=1e-4)


ON_LOGITS = {
    "logprobs_from_logits": lambda f, logits, ids: (f(logits=logits, labels=ids),),
    "entropy_from_logits": lambda f, logits, ids: (f(logits),),
    "entropy_from_logits_with_chunking": lambda f, logits, ids: (f(logits, chunk_size=4),),
    "calculate_sum_pi_squared_from_logits": lambda f, logits, ids: (f(logits),),
}


@pytest.mark.parametrize("name", ON_LOGITS)
def test_a_function_on_logits(functional, device, name):
    logits = torch.randn(10, 300, device=device).mul_(3).requires_grad_()
    ids = torch.randint(300, (10,), device=device)
    stock = getattr(functional, name)
    assert_as_verl(
        lambda: ON_LOGITS[name](getattr(functional, name), logits / 0.9, ids),
        [logits],
        trained="sum_pi" not in name,
    )
    assert getattr(functional, name) is not stock


def test_the_default_overwriting_spares_logits_that_the_entropy_needs(functional):
    logits, ids = torch.randn(2, 5, 300, requires_grad=True), torch.randint(300, (2, 5))

    def run():
        scaled = logits / 0.9
        return functional.entropy_from_logits(scaled), functional.logprobs_from_logits(scaled, ids)

    assert_as_verl(run, [logits])


@pytest.mark.parametrize("rows", [(10,), (2, 5)])
def test_the_torch_head(verl, device, rows):
    from verl.utils.experimental.torch_functional import FusedLinearForPPO

    hidden = torch.randn(*rows, 32, device=device, requires_grad=True)
    weight = torch.randn(300, 32, device=device).div_(3).requires_grad_()
    ids = torch.randint(300, rows, device=device)
    head, stock = FusedLinearForPPO(chunk_size=4), FusedLinearForPPO.forward
    assert_as_verl(lambda: head(hidden, weight, ids, temperature=0.8), [hidden, weight])
    assert FusedLinearForPPO.forward is not stock


def test_the_triton_head(verl, cuda):
    kernel = importlib.import_module("verl.utils.kernel.linear_cross_entropy")
    hidden = torch.randn(1, 256, 128, device=cuda).bfloat16().requires_grad_()
    weight = torch.randn(2048, 128, device=cuda).div_(6).bfloat16().requires_grad_()
    ids = torch.randint(2048, (1, 256), device=cuda)

    def run():
        logp, entropy = kernel.linear_cross_entropy(hidden, weight, ids, 0.8, "none")
        upstream = torch.ones_like(logp), torch.full_like(entropy, 0.1)
        return logp, entropy, *torch.autograd.grad((logp, entropy), (hidden, weight), upstream)

    theirs = run()
    adapter.enable()
    for got, wanted in zip(run(), theirs, strict=True):
        assert got.shape == wanted.shape
        assert (got - wanted).norm() < 1e-2 * wanted.norm()


@pytest.mark.parametrize("backend", ["torch", "triton"])
def test_verls_forward_of_a_model(verl, backend):
    """verl's Triton kernel needs a GPU, so its PyTorch head is the judge of both."""
    from tiny_models import tiny_model, tokens
    from verl.models.transformers import dense_common

    model = tiny_model()

    def run(name):
        forward = getattr(dense_common, f"forward_with_{name}_backend")
        output = forward(model, tokens(2, 6), temperature=0.8, return_dict=True)
        return output.log_probs.flatten(), output.entropy.flatten()

    assert_as_verl(lambda: run(backend), list(model.parameters()), stock=lambda: run("torch"))


def test_names_imported_before_and_after_are_swapped_and_restored(functional, monkeypatch):
    def engine(name):
        module = types.ModuleType(name)
        exec("from verl.utils.torch_functional import logprobs_from_logits", vars(module))
        monkeypatch.setitem(sys.modules, name, module)
        return module

    stock, drop_ins = functional.logprobs_from_logits, dict(vars(compat))
    early = engine("early")
    adapter.enable()
    adapter.enable()
    late = engine("late")
    assert early.logprobs_from_logits is late.logprobs_from_logits is not stock
    assert os.environ["ROLLMARK_VERL"] == "1"
    adapter.disable()
    assert early.logprobs_from_logits is late.logprobs_from_logits is stock
    assert "ROLLMARK_VERL" not in os.environ
    assert vars(compat) == drop_ins


def test_an_unknown_verl_is_refused_whole(verl, functional, monkeypatch):
    stock = functional.logprobs_from_logits
    with monkeypatch.context() as patch:
        patch.setattr(verl, "__version__", "0.10.0")
        with pytest.raises(RuntimeError, match=r"tested with verl 0\.9\.1, and 0\.10\.0 is"):
            adapter.enable()
    monkeypatch.setattr(functional, "entropy_from_logits", lambda logits, base: None)
    with pytest.raises(RuntimeError, match=r"verl 0\.9\.1.*takes \(logits, base\)"):
        adapter.enable()
    assert functional.logprobs_from_logits is stock


# verl loads its plugins as the last step of its import, which reload() repeats at no cost.
WORKER = """
import importlib, os, sys
import verl
from verl.utils import torch_functional as functional

assert "rollmark.integrations._verl_plugin" in sys.modules
print(functional.logprobs_from_logits.__module__)

def start_again():
    del sys.modules["rollmark.integrations._verl_plugin"]
    importlib.reload(verl)

sys.modules["rollmark.integrations.verl"].disable()
start_again()
print(functional.logprobs_from_logits.__module__)

os.environ["ROLLMARK_VERL"] = "1"
del functional.entropy_from_logits
start_again()
"""


def test_a_new_process_gets_it_through_the_entry_point_only_if_asked(verl, tmp_path):
    project = (Path(__file__).resolve().parents[2] / "pyproject.toml").read_text()
    target = re.search(r'entry-points\."verl\.plugins"\]\nrollmark = "(.*)"', project)[1]
    installed = tmp_path / "rollmark-0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: rollmark\nVersion: 0\n")
    (installed / "entry_points.txt").write_text(f"[verl.plugins]\nrollmark = {target}\n")
    adapter.enable()
    done = subprocess.run(
        [sys.executable, "-c", WORKER], cwd=tmp_path, capture_output=True, text=True
    )
    expected = ["rollmark.integrations.verl", "verl.utils.torch_functional"]
    assert done.stdout.splitlines()[-2:] == expected, done.stderr
    assert done.returncode == 1
    assert re.search(r"ROLLMARK_VERL=1, but.*verl 0\.9\.1.*no entropy_from_logits", done.stderr)
