"""GRPO on a small Hugging Face model: draw with rollmark.sample, train with selected_logp.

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
CLIP = 0.2


class Group(NamedTuple):
    """Completions of one prompt."""

    sequences: torch.Tensor  # [completions, prompt + new tokens]
    old_logp: torch.Tensor  # [completions, new tokens]
    rewards: torch.Tensor  # [completions]


@torch.no_grad()
def roll_out(model, tokenizer, prompt, completions, new_tokens, seed):
    ids = tokenizer(prompt, return_tensors="pt").input_ids.to(model.device).repeat(completions, 1)
    pieces, logps, cache = [ids], [], None
    for position in range(new_tokens):
        output = model(pieces[-1], past_key_values=cache, use_cache=True, logits_to_keep=1)
        cache = output.past_key_values
        drawn = rollmark.sample(
            output.logits,
            temperature=TEMPERATURE,
            vocab_size=len(tokenizer),
            seed=seed,
            offset=position,
        )
        pieces.append(drawn.token)
        logps.append(drawn.unfiltered_logp)
    sequences = torch.cat(pieces, 1)
    rewards = [reward(tokenizer, tokens) for tokens in sequences[:, -new_tokens:].tolist()]
    return Group(sequences, torch.cat(logps, 1), torch.tensor(rewards, device=model.device))


def reward(tokenizer, tokens):
    return sum(tokenizer.decode([token]).lstrip()[:1].isupper() for token in tokens) / len(tokens)


def logits_logp(model, sequences, new_tokens, vocab_size):
    logits = model(sequences[:, :-1], use_cache=False, logits_to_keep=new_tokens).logits
    return rollmark.selected_logp(
        logits,
        sequences[:, -new_tokens:],
        temperature=TEMPERATURE,
        vocab_size=vocab_size,
        inplace_backward=True,
    )


def head_logp(model, sequences, new_tokens, vocab_size):
    """Stores no logits, but for those of one sequence, against which it checks itself."""
    head = model.get_output_embeddings()
    if type(head) is not torch.nn.Linear:  # The `weight` of a LoRA layer leaves the adapter out.
        raise ValueError(f"--linear needs a plain linear head, got {type(head)}")
    profile = rollmark.model_profile(model.config)
    if profile.logit_scale is None:
        raise ValueError("--linear needs a head that does no more than scale and cap its logits")
    hidden = model.base_model(sequences[:, :-1], use_cache=False).last_hidden_state
    logp = rollmark.linear_logp(
        hidden[:, -new_tokens:],
        head.weight,
        sequences[:, -new_tokens:],
        bias=head.bias,
        scale=profile.logit_scale,
        softcap=profile.final_logit_softcap,
        temperature=TEMPERATURE,
        vocab_size=vocab_size,
    )
    # A model's code may do more to its logits than its configuration shows.
    with torch.no_grad():
        own = logits_logp(model, sequences[:1], new_tokens, vocab_size)
        largest = head(hidden[:1, -new_tokens:]).abs().max() * profile.logit_scale / TEMPERATURE
    # The model rounds its logits to its own type, and Rollmark does not.
    if (logp[:1] - own).abs().max() > 1e-3 + 2 * torch.finfo(hidden.dtype).eps * largest:
        raise ValueError("--linear needs a head that does no more than scale and cap its logits")
    return logp


def grpo_loss(model, group, vocab_size, logp_of=logits_logp):
    logp = logp_of(model, group.sequences, group.old_logp.shape[1], vocab_size)
    advantages = ((group.rewards - group.rewards.mean()) / (group.rewards.std() + 1e-4))[:, None]
    ratio = (logp - group.old_logp).exp()
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()


def train(
    model, tokenizer, steps, logp_of=logits_logp, completions=8, new_tokens=6, learning_rate=1e-4
):
    """Yields each step's mean reward."""
    optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate, fused=True)
    for step in range(steps):
        groups = [
            roll_out(model, tokenizer, prompt, completions, new_tokens, step * len(PROMPTS) + index)
            for index, prompt in enumerate(PROMPTS)
        ]
        for group in groups:
            (grpo_loss(model, group, len(tokenizer), logp_of) / len(groups)).backward()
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
    parser.add_argument("--linear", action="store_true", help="train with linear_logp: no logits")
    arguments = parser.parse_args()
    model, tokenizer = load(arguments.model, arguments.device)
    logp_of = head_logp if arguments.linear else logits_logp
    for step, mean in enumerate(train(model, tokenizer, arguments.steps, logp_of)):
        print(f"step {step:3}  mean reward {mean:.3f}", flush=True)


if __name__ == "__main__":
    main()
