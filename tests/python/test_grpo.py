"""The GRPO example. ROLLMARK_TEST_MODEL names a folder to use in the place of distilgpt2."""

import importlib
import os
from pathlib import Path
from statistics import mean
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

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
def grpo(monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "examples")
    return importlib.import_module("grpo")


def test_reward_rises(grpo, model_name):
    rewards = []
    for reward in grpo.train(*grpo.load(model_name, "cpu"), steps=10):
        rewards.append(reward)
        if mean(rewards[-2:]) > mean(rewards[:2]) + 0.2:
            return
    pytest.fail(f"the reward did not rise: {rewards}")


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


class Tokenizer:
    def __call__(self, prompt, return_tensors):
        return SimpleNamespace(input_ids=SEQUENCES[:1, :3])

    def decode(self, ids):
        return "Aa"[ids[0] % 2]


def rolled_out(grpo, model):
    head = grpo.head_of(model, SEQUENCES.to(model.device), 96)
    return head, grpo.roll_out(model, head, Tokenizer(), "", completions=8, new_tokens=6, seed=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_ratio_is_1_given_the_same_hidden_states(grpo, device, dtype):
    model = tiny_model("gemma2", final_logit_softcapping=9.0, head_dim=16).to(device, dtype)
    states = []
    model.base_model.register_forward_hook(
        lambda _model, _inputs, output: states.append(output.last_hidden_state[:, -1:])
    )
    head, group = rolled_out(grpo, model)
    sizes = (group.support >= 0).sum(-1)
    assert 1 < sizes.max() < 96
    ratio = grpo.policy_ratio(torch.cat(states[-6:], 1), head, group)
    assert ratio.requires_grad
    assert (ratio - 1).abs().max() <= 1e-5


def assert_the_models_own(grpo, model):
    """The loss and its gradients are those of plain PyTorch on the model's logits."""
    head, group = rolled_out(grpo, model)
    # As if the policy had moved since the rollout: the loss is then not 0, and some ratios clip.
    group = group._replace(old_logp=group.old_logp + torch.linspace(-0.4, 0.4, 48).view(8, 6))
    ours = grpo.policy_ratio(grpo.hidden_states(model, group.sequences[:, :-1]), head, group)
    logits = model(group.sequences[:, :-1], use_cache=False).logits[:, -6:] / grpo.TEMPERATURE
    kept = (group.support[..., None] == torch.arange(96)).any(-2)
    logps = logits.masked_fill(~kept, -torch.inf).log_softmax(-1)
    plain = (logps.gather(-1, group.sequences[:, -6:, None])[..., 0] - group.old_logp).exp()

    trained = model.lm_head.weight, model.get_input_embeddings().weight
    losses = [grpo.grpo_loss(ratio, group.rewards) for ratio in (ours, plain)]
    assert losses[1].abs() > 1e-3
    results = [(loss, torch.autograd.grad(loss, trained)) for loss in losses]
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
def test_a_scaled_or_capped_head_gives_the_models_own_values(grpo, kind, settings):
    assert_the_models_own(grpo, tiny_model(kind, **settings))


def test_a_cap_inside_text_config(grpo):
    model = tiny_model("gemma2", final_logit_softcapping=2.0, head_dim=16)
    # As a multimodal model keeps it. The layers hold the text model's own configuration.
    nested = {"model_type": "gemma3n", "text_config": model.config.to_dict()}
    wrapper = mock.Mock(wraps=model, config=nested, lm_head=model.lm_head, device=model.device)
    assert_the_models_own(grpo, wrapper)


def test_a_plain_bfloat16_head_with_large_logits_is_accepted(grpo):
    model = tiny_model("llama").bfloat16()
    with torch.no_grad():
        model.lm_head.weight *= 6 / model(SEQUENCES).logits.std()
    assert grpo.head_of(model, SEQUENCES, 96)["weight"] is model.lm_head.weight


def test_a_head_that_does_more_is_refused(grpo):
    model = tiny_model("llama")
    assert_the_models_own(grpo, model)
    model.lm_head.register_forward_hook(lambda _head, _inputs, logits: logits * 0.9)
    with pytest.raises(ValueError, match="no more than scale and cap"):
        grpo.head_of(model, SEQUENCES, 96)


def test_an_adapter_on_the_head_is_refused_while_it_is_still_zero(grpo):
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
        grpo.head_of(model, SEQUENCES, 96)
