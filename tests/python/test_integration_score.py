"""`score` of `rollmark.integrations.transformers`, against each model's own logits."""

import copy
import importlib
from unittest import mock

import pytest
import torch

pytestmark = pytest.mark.slow

MAMBA = {"mamba_d_ssm": 32, "mamba_n_heads": 2, "mamba_d_state": 8, "mamba_chunk_size": 8}
MODELS = {
    "llama": {},
    "qwen3": {"tie_word_embeddings": True, "head_dim": 16},
    "gpt2": {},
    "gptj": {"rotary_dim": 8},  # This head and the next have a bias.
    "phi": {},
    "opt": {"word_embed_proj_dim": 16, "ffn_dim": 32},
    "gemma2": {"final_logit_softcapping": 2.0, "head_dim": 16},
    "cohere": {"logit_scale": 0.0625},
    "granite": {"logits_scaling": 6.0},
    "falcon_h1": {"lm_head_multiplier": 0.04, **MAMBA},
    # These two change the hidden states on their way to the head.
    "minicpm3": {"dim_model_base": 4, "q_lora_rank": 8, "kv_lora_rank": 8},
    "bert": {"is_decoder": True},
    "mixtral": {"num_local_experts": 4},
    "mamba": {"state_size": 4},
}


@pytest.fixture
def hf():
    pytest.importorskip("transformers")
    return importlib.import_module("rollmark.integrations.transformers")


@pytest.fixture
def tiny(hf):
    return importlib.import_module("tiny_models")


def own_logp(model, ids, temperature=1.0, **inputs):
    logits = model(input_ids=ids, **inputs).logits[:, -ids.shape[1] : -1].float()
    return (logits / temperature).log_softmax(-1).gather(-1, ids[:, 1:, None])[..., 0]


def assert_the_models_own(hf, tiny, model, ids=None, **inputs):
    ids = tiny.tokens(2, 7) if ids is None else ids
    ours = hf.score(model, ids, temperature=0.8, **inputs).logp
    theirs = own_logp(model, ids, 0.8, **inputs)
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-4)
    tiny.assert_same_gradients(ours, theirs, model.parameters())


@pytest.mark.parametrize("kind", MODELS)
def test_an_architecture(hf, tiny, device, kind):
    model = tiny.tiny_model(kind, **MODELS[kind]).to(device)
    if (bias := model.get_output_embeddings().bias) is not None:
        torch.nn.init.normal_(bias)
    assert_the_models_own(hf, tiny, model, tiny.tokens(2, 7).to(device))


def test_distilgpt2(hf):
    import transformers

    name = "distilbert/distilgpt2"
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    except OSError as error:
        pytest.skip(f"{name} cannot be fetched: {error}")
    ids = torch.tensor([[464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290]])
    with torch.no_grad():
        ours, theirs = hf.score(model, ids).logp, own_logp(model, ids)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=2e-4)


def test_a_model_with_images(hf, tiny):
    import transformers

    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    config = transformers.LlavaConfig(
        text_config={"model_type": "llama", **tiny.SIZES},
        vision_config={**vision, "num_attention_heads": 2, "image_size": 8, "patch_size": 4},
        image_token_index=tiny.VOCAB - 1,
    )
    ids = tiny.tokens(2, 9)
    ids[:, 1:5] = tiny.VOCAB - 1
    model = transformers.LlavaForConditionalGeneration(config).eval()
    assert_the_models_own(hf, tiny, model, ids, pixel_values=torch.randn(2, 3, 8, 8))


def test_a_padded_image_keeps_its_three_axes_of_positions(hf, tiny):
    import transformers

    image, rope = tiny.VOCAB - 1, {"rope_type": "default", "mrope_section": [2, 3, 3]}
    config = transformers.Qwen2VLConfig(
        text_config={**tiny.SIZES, "rope_parameters": rope},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2},
        image_token_id=image,
    )
    model, ids = transformers.Qwen2VLForConditionalGeneration(config).eval(), tiny.tokens(2, 10)
    ids[:, 3:7] = image
    grids = torch.tensor([[1, 4, 4]] * 2)
    pixels = {"pixel_values": torch.randn(32, 1176), "image_grid_thw": grids}
    kinds, attention = (ids == image).int(), (torch.arange(10) >= 2).expand(2, 10).long()
    ours = hf.score(model, ids, attention, mm_token_type_ids=kinds, **pixels).logp[:, 2:]
    theirs = own_logp(model, ids[:, 2:], mm_token_type_ids=kinds[:, 2:], **pixels)
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "roberta"])
def test_padding_and_a_mask_give_zero_and_move_no_other_score(hf, tiny, kind):
    model, ids = tiny.tiny_model(kind, is_decoder=True), tiny.tokens(2, 7)
    attention = torch.tensor([[0, 0, 1, 1, 1, 1, 1], [1, 1, 2, 2, 0, 0, 0]])
    mask = torch.tensor([[1, 1, 1, 1, 1, 0], [0, 1, 1, 1, 1, 1]])
    expected = torch.zeros(2, 6)
    expected[0, 2:5] = own_logp(model, ids[:1, 2:])[0, :3]
    expected[1, 1:3] = own_logp(model, ids[1:, :4])[0, 1:]
    scores = hf.score(model, ids * attention.bool(), attention, mask=mask)
    torch.testing.assert_close(scores.logp, expected)


def test_packed_sequences_score_as_they_do_alone(hf, tiny, device):
    model, ids = tiny.tiny_model().to(device), tiny.tokens(1, 7).to(device)
    positions = torch.tensor([[0, 1, 2, 0, 1, 2, 3]], device=device)
    ours = hf.score(model, ids, position_ids=positions, use_cache=True).logp
    first, second = (own_logp(model, each) for each in ids.split([3, 4], 1))
    theirs = torch.cat([first, first.new_zeros(1, 1), second], 1)
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-4)
    tiny.assert_same_gradients(ours, theirs, model.parameters())


def test_packed_sequences_that_would_see_each_other_are_refused(hf, tiny, device):
    model = tiny.tiny_model("falcon_h1", **MODELS["falcon_h1"]).to(device)
    ids, positions = tiny.tokens(1, 4).to(device), torch.arange(4, device=device)[None]
    assert_the_models_own(hf, tiny, model, ids, position_ids=positions)
    with pytest.raises(ValueError, match="FalconH1ForCausalLM lets each sequence see"):
        hf.score(model, ids, position_ids=positions % 2)
    with pytest.raises(ValueError, match="Pass no attention_mask"):
        hf.score(tiny.tiny_model().to(device), ids, ids > 0, position_ids=positions % 2)


def test_rounding_and_dropout_do_not_pass_for_a_leak_between_sequences(hf, tiny, device):
    model = tiny.tiny_model("mixtral", num_hidden_layers=3, attention_dropout=0.5)
    model, ids = model.to(device, torch.bfloat16).train(), tiny.tokens(1, 6).to(device)
    logp = hf.score(model, ids, position_ids=torch.arange(6, device=device)[None] % 3).logp
    assert (logp < 0).tolist() == [[True, True, False, True, True]]
    assert all(module.training for module in model.modules())


def test_a_head_that_is_resized_between_calls(hf, tiny):
    model = tiny.tiny_model(tie_word_embeddings=True)
    for size in (tiny.VOCAB, tiny.VOCAB + 5):
        model.resize_token_embeddings(size, mean_resizing=False)
        assert_the_models_own(hf, tiny, model)


def test_other_fields_and_their_gradients(hf, tiny):
    model, ids = tiny.tiny_model("gemma2", **MODELS["gemma2"]), tiny.tokens(2, 7)
    scores = hf.score(model, ids, also=["entropy", "top_token", "mean_logit"])
    logits = model(ids).logits[:, :-1]
    entropy = torch.distributions.Categorical(logits=logits).entropy()
    torch.testing.assert_close((scores.entropy, scores.top_token), (entropy, logits.argmax(-1)))
    assert scores.logsumexp is None
    assert not scores.mean_logit.requires_grad
    tiny.assert_same_gradients(scores.entropy, entropy, model.parameters())


def test_the_head_sees_only_a_few_positions(hf, tiny):
    model = tiny.tiny_model()
    with mock.patch.object(model.lm_head, "forward", wraps=model.lm_head.forward) as head:
        hf.score(model, tiny.tokens(4, 50))
    assert {call.args[0].shape for call in head.call_args_list} == {(1, 2, 32)}


@pytest.mark.parametrize("autocast", [False, True])
def test_bfloat16_with_large_logits(hf, tiny, device, autocast):
    model, ids = tiny.tiny_model("granite", logits_scaling=0.3).to(device), tiny.tokens(2, 7)
    model = model if autocast else model.bfloat16()
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        ours, theirs = hf.score(model, ids.to(device)).logp, own_logp(model, ids.to(device))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0.25)  # The model rounds its logits.
    assert all(each.any() for each in torch.autograd.grad(ours.sum(), list(model.parameters())))


def test_the_first_call_draws_no_more_random_numbers_than_later_ones(hf, tiny):
    model = tiny.tiny_model("gpt2").train()
    results = []
    for _ in range(2):
        torch.manual_seed(0)
        results.append(hf.score(model, tiny.tokens(2, 7)).logp)
    assert torch.equal(*results)


@pytest.mark.parametrize("kind", ["lora", "lora head", "saved head", "prompt", "prefix"])
def test_peft(hf, tiny, kind):
    peft = pytest.importorskip("peft")
    lora = {"task_type": "CAUSAL_LM", "target_modules": ["q_proj"], "init_lora_weights": False}
    config = {
        "lora": peft.LoraConfig(**lora),
        "lora head": peft.LoraConfig(r=3, target_modules=["q_proj", "lm_head"]),
        "saved head": peft.LoraConfig(**lora, modules_to_save=["lm_head"]),
        "prompt": peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3),
        "prefix": peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3),
    }[kind]
    model, ids = peft.get_peft_model(tiny.tiny_model(), config).eval(), tiny.tokens(2, 7)
    for parameter in model.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter)
    assert_the_models_own(hf, tiny, model)
    with model.disable_adapter():
        torch.testing.assert_close(hf.score(model, ids).logp, own_logp(tiny.tiny_model(), ids))


def test_several_adapters_on_the_head_with_dropout_and_merged(hf, tiny, device):
    peft = pytest.importorskip("peft")
    lora = {"target_modules": ["lm_head"], "init_lora_weights": False}
    model = peft.get_peft_model(tiny.tiny_model("phi"), peft.LoraConfig(**lora, lora_dropout=0.5))
    model.add_adapter("other", peft.LoraConfig(**lora, r=2, lora_bias=True))
    model.base_model.set_adapter(["default", "other"])
    model, ids = model.to(device).train(), tiny.tokens(2, 7).to(device)
    torch.manual_seed(0)
    ours = hf.score(model, ids).logp
    torch.manual_seed(0)
    theirs = own_logp(model, ids)
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-4)
    tiny.assert_same_gradients(ours, theirs, model.parameters())
    model.merge_adapter()
    torch.testing.assert_close(hf.score(model, ids).logp, own_logp(model, ids), rtol=0, atol=1e-4)


def test_dora_on_the_head_is_refused_while_it_still_changes_nothing(hf, tiny):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(target_modules=["lm_head"], use_dora=True)
    with pytest.raises(ValueError, match=r"peft.*not a plain linear layer"):
        hf.score(peft.get_peft_model(tiny.tiny_model(), config), tiny.tokens(2, 7))


def after_the_head(model, change):
    model.lm_head.register_forward_hook(lambda _head, _inputs, logits: change(logits))
    return model


@pytest.mark.parametrize(
    "change",
    [lambda z: z * 0.9, lambda z: z[..., :-1], lambda z: 30 * (z / 90).tanh()],
    ids=["scale", "padded vocabulary", "scale and cap"],
)
def test_steps_that_no_configuration_shows_are_found(hf, tiny, change):
    assert_the_models_own(hf, tiny, after_the_head(tiny.tiny_model(), change))


@pytest.mark.parametrize(
    "change",
    [
        lambda z: z.clamp(-30, 30),  # No logit of this model is that large yet.
        lambda z: z.index_fill(-1, torch.tensor([40]), -1e9),
        lambda z: z + torch.arange(z.shape[-1]) / 1e4,
        lambda z: z / z.norm(dim=-1, keepdim=True),
        lambda z: -z,
        lambda z: z[:, -1:],
    ],
    ids=["clamp", "banned token", "second bias", "norm", "sign", "last position"],
)
def test_a_model_that_does_more_is_refused(hf, tiny, change):
    with pytest.raises(ValueError, match="cannot reproduce the head of LlamaForCausalLM"):
        hf.score(after_the_head(tiny.tiny_model(), change), tiny.tokens(2, 7))


def test_a_learnt_scale_is_refused(hf, tiny):
    scale = torch.nn.Parameter(torch.ones(tiny.VOCAB))
    with pytest.raises(ValueError, match="trains a parameter that acts after it"):
        hf.score(after_the_head(tiny.tiny_model(), lambda z: z * scale), tiny.tokens(2, 7))


def test_a_head_that_changes_later_is_refused_and_leaves_no_hook(hf, tiny):
    model, ids = tiny.tiny_model(), tiny.tokens(2, 7)
    expected = hf.score(model, ids).logp
    head = model.lm_head
    head.forward = lambda x: torch.nn.functional.linear(x, head.weight / head.weight.norm())
    with pytest.raises(ValueError, match="cannot reproduce"):
        hf.score(model, ids)
    del head.forward
    torch.testing.assert_close(own_logp(model, ids), expected)


def test_bad_arguments_are_named(hf, tiny):
    import transformers

    model, ids = tiny.tiny_model(), tiny.tokens(2, 7)
    with pytest.raises(TypeError, match="takes no labels, temprature for LlamaForCausalLM"):
        hf.score(model, ids, temprature=0.5, labels=ids)
    with pytest.raises(ValueError, match="must be a causal language model, got LlamaModel"):
        hf.score(model.model, ids)
    with pytest.raises(ValueError, match="must be a causal language model, got BertForMaskedLM"):
        hf.score(transformers.BertForMaskedLM(transformers.BertConfig(**tiny.SIZES)), ids)
    with pytest.raises(ValueError, match=r"input_ids must be \[batch, length\], got \[7\]"):
        hf.score(model, ids[0])
    with pytest.raises(ValueError, match=r"attention_mask must.*got \[2, 6\]"):
        hf.score(model, ids, torch.ones(2, 6))
    with pytest.raises(ValueError, match=r"mask must.*\[2, 6\], got \[2, 7\]"):
        hf.score(model, ids, torch.ones(2, 7), mask=torch.ones(2, 7))


def test_an_unknown_transformers_is_refused(hf, tiny, monkeypatch):
    model, ids = tiny.tiny_model(), tiny.tokens(2, 7)
    monkeypatch.setattr(type(model), "_prepare_position_ids_for_generation", lambda self: None)
    with pytest.raises(RuntimeError, match=r"tested with transformers 5\.17 and 5\.27"):
        hf.score(model, ids, ids > 0)


def train_on_two_processes(rank, store):
    import tiny_models
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    from rollmark.integrations import transformers as hf

    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    mesh, ids = init_device_mesh("cpu", (2,)), tiny_models.tokens(4, 7)
    for layout in ("ddp", "root", "tied", "own head"):
        plain = tiny_models.tiny_model("granite", tie_word_embeddings=layout == "tied")
        model = copy.deepcopy(plain)
        if layout == "ddp":
            model = torch.nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
        else:
            parts = [*model.model.layers, *([model.lm_head] if layout == "own head" else []), model]
            for part in parts:
                fully_shard(part, mesh=mesh, reshard_after_forward=True)
        for _ in range(2):
            own_logp(plain, ids).mean().backward()
            scores = hf.score(model, ids.chunk(2)[rank], position_ids=torch.arange(7)[None])
            scores.logp.mean().backward()
        for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
            whole = ours.grad if layout == "ddp" else ours.grad.full_tensor()
            torch.testing.assert_close(whole, theirs.grad, rtol=1e-4, atol=1e-5)
    torch.distributed.destroy_process_group()


def test_fsdp2_and_ddp(hf, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    # A fork server imports everything once for both processes.
    adapter, granite = hf.__name__, "transformers.models.granite.modeling_granite"
    torch.multiprocessing.set_forkserver_preload([adapter, granite, "pytest"])
    torch.multiprocessing.start_processes(
        train_on_two_processes, (tmp_path / "store",), nprocs=2, start_method="forkserver"
    )
