"""GRPO on a small Hugging Face model, with no tensor of logits: it draws with linear_sample under
top-p, and trains with linear_logp on the support that each token was drawn from.

The reward is the share of a completion's tokens that begin with a capital letter.

    python examples/grpo.py --model distilbert/distilgpt2 --steps 20
"""

import argparse
from typing import NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import rollmark

PROMPTS = ["Yesterday we went to", "The best thing about"]
TEMPERATURE = 0.9
TOP_P = 0.9
MAX_SUPPORT = 256
CLIP = 0.2


class Group(NamedTuple):
    """Completions of one prompt."""

    sequences: torch.Tensor  # [completions, prompt + new tokens]
    old_logp: torch.Tensor  # [completions, new tokens]
    support: torch.Tensor  # [completions, new tokens, MAX_SUPPORT]
    rewards: torch.Tensor  # [completions]


@torch.no_grad()
def head_of(model, ids, vocab_size):
    """The keywords that rollout and trainer share. `ids` are any, to try them on."""
    layer = model.get_output_embeddings()
    if type(layer) is not torch.nn.Linear:  # The `weight` of a LoRA layer leaves the adapter out.
        raise ValueError(f"this example needs a plain linear head, got {type(layer)}")
    profile = rollmark.model_profile(model.config)
    scale, softcap = profile.logit_scale, profile.final_logit_softcap
    head = {"weight": layer.weight, "bias": layer.bias, "scale": scale or 1.0, "softcap": softcap}
    shared = {"temperature": TEMPERATURE, "vocab_size": vocab_size}

    # A model's code may do more to its logits than its configuration shows.
    hidden = hidden_states(model, ids)
    ours = rollmark.linear_logp(hidden, token_ids=ids, **head, **shared)
    own = rollmark.selected_logp(model(ids, use_cache=False).logits, ids, **shared)
    # The model rounds its logits to its own type, and Rollmark does not.
    largest = layer(hidden).abs().max() * head["scale"] / TEMPERATURE
    if (
        scale is None
        or (ours - own).abs().max() > 1e-3 + 2 * torch.finfo(hidden.dtype).eps * largest
    ):
        raise ValueError(
            "this example needs a head that does no more than scale and cap its logits"
        )
    return head | shared


def hidden_states(model, ids):
    return model.base_model(ids, use_cache=False).last_hidden_state


@torch.no_grad()
def roll_out(model, head, tokenizer, prompt, completions, new_tokens, seed):
    ids = tokenizer(prompt, return_tensors="pt").input_ids.to(model.device).repeat(completions, 1)
    pieces, logps, supports, cache = [ids], [], [], None
    for position in range(new_tokens):
        output = model.base_model(pieces[-1], past_key_values=cache, use_cache=True)
        cache = output.past_key_values
        drawn = rollmark.linear_sample(
            output.last_hidden_state[:, -1:],
            top_p=TOP_P,
            max_support=MAX_SUPPORT,
            seed=seed,
            offset=position,
            **head,
        )
        pieces.append(drawn.token)
        logps.append(drawn.logp)
        supports.append(drawn.support)
    sequences = torch.cat(pieces, 1)
    rewards = [reward(tokenizer, tokens) for tokens in sequences[:, -new_tokens:].tolist()]
    rewards = torch.tensor(rewards, device=model.device)
    return Group(sequences, torch.cat(logps, 1), torch.cat(supports, 1), rewards)


def reward(tokenizer, tokens):
    return sum(tokenizer.decode([token]).lstrip()[:1].isupper() for token in tokens) / len(tokens)


def policy_ratio(hidden, head, group):
    """Of the policy now to the one that drew the group, both over the same support."""
    new_tokens = group.old_logp.shape[1]
    logp = rollmark.linear_logp(
        hidden[:, -new_tokens:],
        token_ids=group.sequences[:, -new_tokens:],
        support=group.support,
        **head,
    )
    return (logp - group.old_logp).exp()


def grpo_loss(ratio, rewards):
    advantages = ((rewards - rewards.mean()) / (rewards.std() + 1e-4))[:, None]
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()


def train(model, tokenizer, steps, completions=8, new_tokens=6, learning_rate=1e-4):
    """Yields each step's mean reward."""
    ids = tokenizer(" ".join(PROMPTS), return_tensors="pt").input_ids.to(model.device)
    head = head_of(model, ids, len(tokenizer))
    optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate, fused=True)
    for step in range(steps):
        groups = [
            roll_out(model, head, tokenizer, prompt, completions, new_tokens, seed)
            for seed, prompt in enumerate(PROMPTS, step * len(PROMPTS))
        ]
        for group in groups:
            ratio = policy_ratio(hidden_states(model, group.sequences[:, :-1]), head, group)
            (grpo_loss(ratio, group.rewards) / len(groups)).backward()
        optimizer.step()
        optimizer.zero_grad()
        yield torch.cat([group.rewards for group in groups]).mean().item()


def load(name, device):
    # eval() turns dropout off, so that rollout and training see one policy.
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device).eval()
    return model, AutoTokenizer.from_pretrained(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub id or a folder")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    model, tokenizer = load(arguments.model, arguments.device)
    for step, mean in enumerate(train(model, tokenizer, arguments.steps)):
        print(f"step {step:3}  mean reward {mean:.3f}", flush=True)


if __name__ == "__main__":
    main()
