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


TINY = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.5,
    "pad_token_id": 0,
}
MAMBA = {"mamba_d_ssm": 32, "mamba_n_heads": 2, "mamba_d_state": 8, "mamba_chunk_size": 8}
SEQUENCES = torch.randint(96, (2, 7), generator=torch.Generator().manual_seed(0))


def tiny_model(kind, **settings):
    transformers = pytest.importorskip("transformers")
    if kind not in transformers.CONFIG_MAPPING:
        pytest.skip(f"this transformers has no {kind}")
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY, **settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def assert_the_models_own(grpo, model):
    results = []
    for logp_of in (grpo.head_logp, grpo.logits_logp):
        logp = logp_of(model, SEQUENCES, 4, 96)
        results.append((logp, torch.autograd.grad(logp.sum(), model.lm_head.weight)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("granite", {"logits_scaling": 8.0}),
        ("cohere", {"logit_scale": 0.0625}),
        ("falcon_h1", {"lm_head_multiplier": 0.04, **MAMBA}),
        ("minicpm3", {"dim_model_base": 4, "q_lora_rank": 8, "kv_lora_rank": 8}),
        ("gemma2", {"final_logit_softcapping": 2.0, "head_dim": 16}),
    ],
)
def test_a_scaled_or_capped_head_gives_the_models_own_values(example, kind, settings):
    assert_the_models_own(example("grpo"), tiny_model(kind, **settings))


def test_a_cap_inside_text_config(example):
    grpo = example("grpo")
    model = tiny_model("gemma2", final_logit_softcapping=2.0, head_dim=16)
    # As a multimodal model keeps it. The layers hold the text model's own configuration.
    nested = {"model_type": "gemma3n", "text_config": model.config.to_dict()}
    wrapper = mock.Mock(wraps=model, config=nested, lm_head=model.lm_head)
    assert_the_models_own(grpo, wrapper)


def test_a_plain_bfloat16_head_with_large_logits_is_accepted(example):
    model = tiny_model("llama").bfloat16()
    with torch.no_grad():
        model.lm_head.weight *= 6 / model(SEQUENCES).logits.std()
        likeliest = model.generate(SEQUENCES[:, :-4], min_new_tokens=4, max_new_tokens=4)
    assert example("grpo").head_logp(model, likeliest, 4, 96).isfinite().all()


def test_a_head_that_does_more_is_refused(example):
    grpo, model = example("grpo"), tiny_model("llama")
    assert_the_models_own(grpo, model)
    model.lm_head.register_forward_hook(lambda _head, _inputs, logits: logits * 0.9)
    with pytest.raises(ValueError, match="no more than scale and cap"):
        grpo.head_logp(model, SEQUENCES, 4, 96)


def test_an_adapter_on_the_head_is_refused_while_it_is_still_zero(example):
    class Adapted(torch.nn.Module):
        """Like PEFT's LoRA layer, it shows the base layer's weight and bias as its own."""

        def __init__(self, base):
            super().__init__()
            self.weight, self.bias = base.weight, base.bias
            self.delta = torch.nn.Parameter(torch.zeros_like(base.weight))

        def forward(self, hidden):
            return hidden @ (self.weight + self.delta).T

    model = tiny_model("llama")
    model.lm_head = Adapted(model.lm_head)
    with pytest.raises(ValueError, match="needs a plain linear head"):
        example("grpo").head_logp(model, SEQUENCES, 4, 96)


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
