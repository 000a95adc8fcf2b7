"""`generate` of `rollmark.integrations.transformers`, against transformers' own decoding."""

import importlib
from unittest import mock

import pytest
import torch

import rollmark

pytestmark = pytest.mark.slow
PROMPT, NEW = 3, 6


@pytest.fixture
def hf():
    pytest.importorskip("transformers")
    return importlib.import_module("rollmark.integrations.transformers")


@pytest.fixture
def model(hf):
    return importlib.import_module("tiny_models").tiny_model(eos_token_id=None)


def decode(model, loop, **settings):
    ids = torch.arange(2, 2 + 4 * PROMPT, device=model.device).view(4, PROMPT)
    usual = {"max_new_tokens": NEW, "return_dict_in_generate": True}
    return model.generate(ids, custom_generate=loop, **{**usual, **settings})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"repetition_penalty": 3.0, "no_repeat_ngram_size": 2, "suppress_tokens": [20, 21]},
        {"eos_token_id": list(range(40)), "min_new_tokens": 2},
        {"use_cache": False},
    ],
    ids=str,
)
def test_greedy_decoding_is_that_of_transformers(hf, model, device, settings):
    model = model.to(device)
    ours, theirs = (decode(model, f, output_scores=True, **settings) for f in (hf.generate, None))
    torch.testing.assert_close((ours.sequences, ours.scores), (theirs.sequences, theirs.scores))
    own = hf.score(model, ours.sequences).logp[:, PROMPT - 1 :] * ours.mask
    torch.testing.assert_close(ours.unfiltered_logp, own, rtol=0, atol=1e-4)
    tokens = decode(model, hf.generate, return_dict_in_generate=False, **settings)
    assert torch.equal(tokens, theirs.sequences)


@pytest.mark.parametrize(
    "settings",
    [
        {"top_k": 0},
        {"temperature": 0.7, "top_k": 20, "top_p": 0.8, "min_p": 0.1},
        {"temperature": 1.3, "top_k": 5, "repetition_penalty": 2.0},
        {"temperature": 0.7, "top_p": 0.9, "typical_p": 0.8},
        {"temperature": 0.7, "top_h": 0.8, "top_k": 5},
        {"top_p": 0.0},
    ],
    ids=str,
)
def test_tokens_come_from_the_distribution_of_transformers(hf, model, device, settings):
    """`scores` are what transformers' own warpers give."""
    model = model.to(device)
    drawn = decode(
        model, hf.generate, do_sample=True, output_scores=True, max_support=96, **settings
    )
    logp = torch.stack(drawn.scores, 1).log_softmax(-1)
    torch.testing.assert_close(
        drawn.logp, logp.gather(2, drawn.sequences[:, PROMPT:, None])[..., 0]
    )
    assert torch.equal(drawn.support_size.long(), logp.isfinite().sum(-1))
    own = hf.score(model, drawn.sequences, temperature=settings.get("temperature", 1.0))
    torch.testing.assert_close(drawn.unfiltered_logp, own.logp[:, PROMPT - 1 :], rtol=0, atol=1e-4)


def test_the_sampler_does_the_filtering_and_the_trainer_agrees(hf, model):
    settings = {"temperature": 0.7, "top_k": 8, "top_p": 0.9}
    with mock.patch.object(rollmark, "sample", wraps=rollmark.sample) as sample:
        drawn = decode(model, hf.generate, do_sample=True, max_support=8, top_n=2, **settings)
    assert settings.items() <= sample.call_args.kwargs.items()
    assert torch.equal(drawn.top_tokens[..., 0], drawn.support[..., 0].long())
    support = torch.nn.functional.pad(drawn.support, (0, 0, PROMPT - 1, 0), value=-1)
    scores = hf.score(model, drawn.sequences, temperature=0.7, support=support)
    torch.testing.assert_close(scores.logp[:, PROMPT - 1 :], drawn.logp, rtol=0, atol=1e-4)


def test_the_trainer_agrees_on_several_completions_of_padded_prompts(hf):
    tiny = importlib.import_module("tiny_models")
    model, ids = tiny.tiny_model("gpt2"), tiny.tokens(2, PROMPT)  # Its positions are absolute.
    attention = torch.tensor([[0, 0, 1], [1, 1, 1]])
    drawn = model.generate(
        ids,
        attention_mask=attention,
        custom_generate=hf.generate,
        do_sample=True,
        seed=0,
        num_return_sequences=3,
        max_new_tokens=NEW,
        eos_token_id=list(range(20)),
        return_dict_in_generate=True,
    )
    assert len(drawn.sequences.unique(dim=0)) > 2
    assert not drawn.mask.all()
    attention = torch.cat([attention.repeat_interleave(3, 0), drawn.mask], 1)
    own = hf.score(model, drawn.sequences, attention).logp[:, PROMPT - 1 :]
    torch.testing.assert_close(drawn.unfiltered_logp, own, rtol=0, atol=1e-4)


def test_seeds(hf, model):
    def tokens(global_seed, **settings):
        torch.manual_seed(global_seed)
        return decode(model, hf.generate, do_sample=True, **settings).sequences

    assert torch.equal(tokens(0), tokens(0))
    assert not torch.equal(tokens(0), tokens(1))
    assert torch.equal(tokens(0, seed=5), tokens(1, seed=5))
    flat = tokens(0, seed=5, temperature=1e4, top_k=0)[:, PROMPT:]
    assert flat[0].unique().numel() > 2  # Each step has a random number of its own.


def test_a_sequence_that_has_ended_reports_nothing(hf, model):
    drawn = decode(
        model, hf.generate, do_sample=True, seed=0, eos_token_id=list(range(1, 30)), max_support=4
    )
    new = drawn.sequences[:, PROMPT:]
    assert torch.equal(drawn.mask, new != 0)
    assert not drawn.mask.all()
    assert (drawn.logp[drawn.mask] < 0).all()
    assert (drawn.logp[~drawn.mask] == 0).all()
    assert (drawn.support[~drawn.mask] == -1).all()


def test_stopping_criteria_and_streamers_see_what_they_usually_do(hf, model):
    def watch(loop):
        seen, streamer = [], mock.Mock()

        def stop(ids, scores, **_):
            seen.append(scores[-1])
            return torch.full((len(ids),), ids.shape[1] == PROMPT + 2)

        decode(model, loop, stopping_criteria=[stop], streamer=streamer, output_scores=True)
        streamer.end.assert_called_once()
        return seen, [call.args[0] for call in streamer.put.call_args_list]

    def wrapped(*arguments, **keywords):
        return hf.generate(*arguments, **keywords)

    torch.testing.assert_close([watch(hf.generate), watch(wrapped)], [watch(None)] * 2)


def test_what_it_cannot_do_is_refused(hf, model, monkeypatch):
    with pytest.raises(ValueError, match="cannot do beam_search"):
        decode(model, hf.generate, num_beams=2)
    with pytest.raises(RuntimeError, match="no token could be drawn"):
        decode(model, hf.generate, logits_processor=[lambda ids, scores: scores * torch.nan])
    with pytest.raises(RuntimeError, match=r"call it as model\.generate"):
        hf.generate(model, torch.ones(1, 1), [], [], model.generation_config)
    monkeypatch.setattr(type(model), "_sample", lambda self, input_ids: None)
    with pytest.raises(RuntimeError, match=r"tested with transformers 5\.17 and 5\.27"):
        decode(model, hf.generate)
