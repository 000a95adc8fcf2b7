"""The GRPO examples, on distilgpt2. ROLLMARK_TEST_MODEL names a folder to use in its place."""

import importlib
import os
from pathlib import Path
from statistics import mean
from unittest import mock

import pytest
import torch

from rollmark import compat

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model_name():
    transformers = pytest.importorskip("transformers")
    name = os.environ.get("ROLLMARK_TEST_MODEL", "distilbert/distilgpt2")
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} cannot be fetched: {error}")
    return name


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "examples")
    return importlib.import_module


def test_reward_rises(example, model_name):
    grpo = example("grpo")
    rewards = list(grpo.train(*grpo.load(model_name, "cpu"), steps=10))
    assert mean(rewards[-2:]) > mean(rewards[:2]) + 0.2, rewards


@pytest.mark.parametrize("scorer", ["logits_logp", "head_logp"])
def test_loss_and_gradients_match_plain_pytorch(example, model_name, scorer):
    grpo = example("grpo")
    model, tokenizer = grpo.load(model_name, "cpu")
    group = grpo.roll_out(model, tokenizer, grpo.PROMPTS[0], completions=8, new_tokens=6, seed=0)
    # As if the policy had moved since the rollout: the loss is then not 0, and some ratios clip.
    drift = torch.linspace(-0.4, 0.4, 48).view(8, 6)
    group = group._replace(old_logp=group.old_logp + drift)

    def plain_logp(model, sequences, new_tokens, vocab_size):
        logits = model(sequences[:, :-1]).logits[:, -new_tokens:]
        logps = (logits[..., :vocab_size].float() / grpo.TEMPERATURE).log_softmax(-1)
        return logps.gather(-1, sequences[:, -new_tokens:, None])[..., 0]

    results = []
    for logp_of in (getattr(grpo, scorer), plain_logp):
        loss = grpo.grpo_loss(model, group, len(tokenizer), logp_of)
        results.append((loss.item(), torch.autograd.grad(loss, list(model.parameters()))))
    (loss, gradients), (plain_loss, plain_gradients) = results
    assert abs(plain_loss) > 1e-2
    assert loss == pytest.approx(plain_loss, abs=1e-5)
    for ours, plain in zip(gradients, plain_gradients, strict=True):
        assert (ours - plain).norm() < 1e-3 * plain.norm()


def test_trls_trainer_gives_the_same_losses(example, model_name):
    trl = pytest.importorskip("trl")
    grpo_trl = example("grpo_trl")
    name = "selective_log_softmax_and_entropy"
    with mock.patch.object(compat, name, wraps=getattr(compat, name)) as drop_in:
        theirs = grpo_trl.train(trl.GRPOTrainer, model_name, steps=4)
        drop_in.assert_not_called()
        ours = grpo_trl.train(grpo_trl.RollmarkGRPOTrainer, model_name, steps=4)
    assert drop_in.call_count >= 4
    assert max(abs(step["loss"]) for step in theirs) > 1e-2
    for metric in ("loss", "grad_norm", "entropy", "kl"):
        expected = [step[metric] for step in theirs]
        assert [step[metric] for step in ours] == pytest.approx(expected, rel=1e-3, abs=1e-5)
