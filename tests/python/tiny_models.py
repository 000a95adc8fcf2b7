"""Random models of transformers that are small enough to test in milliseconds."""

import torch
import transformers

VOCAB = 96
SIZES = {
    "vocab_size": VOCAB,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 1,
}


def tiny_model(kind="llama", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **{**SIZES, **settings})
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def tokens(*shape):
    return torch.randint(2, VOCAB - 1, shape, generator=torch.Generator().manual_seed(0))


def assert_same_gradients(ours, theirs, parameters):
    """Of two tensors of scores, under the same uneven weights."""
    weights = torch.linspace(-1, 2, ours.numel(), device=ours.device).view(ours.shape)
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    gradients = [
        torch.autograd.grad(scores, trained, weights, allow_unused=True)
        for scores in (ours, theirs)
    ]
    largest = max(gradient.abs().max().item() for gradient in gradients[1] if gradient is not None)
    assert largest > 0
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4 * largest)
