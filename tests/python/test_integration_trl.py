"""`rollmark.integrations.trl`, against TRL's own function and inside its real trainers."""

import contextlib
import gc
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

import rollmark

pytestmark = pytest.mark.slow
ROOT = Path(__file__).resolve().parents[2]
OUTPUTS = ("entropy", "log_sum_sq_probs", "mean_logits", "is_top1")
ROWS, HIDDEN, VOCAB = 24, 32, 1200


@pytest.fixture
def trl(monkeypatch):
    trl = pytest.importorskip("trl")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    return trl


@pytest.fixture
def utils(trl):
    from trl.trainer import utils

    return utils


@pytest.fixture
def adapter(utils):
    from rollmark.integrations import trl as adapter

    stock = utils._ChunkedLogProbFunction
    gc.freeze()  # Each trainer runs the collector, and would spend half its time on the imports.
    yield adapter
    gc.unfreeze()
    utils._ChunkedLogProbFunction = stock


def make_head(device="cpu", rows=ROWS, types=(torch.float32, torch.float32)):
    torch.manual_seed(0)
    hidden = torch.randn(rows, HIDDEN).to(device, types[0])
    weight = (torch.randn(VOCAB, HIDDEN) / 3).to(device, types[1])
    bias = torch.randn(VOCAB).to(device, types[1])
    targets = torch.randint(VOCAB, (rows,)).to(device)
    targets[::2] = (hidden.float() @ weight.float().T + bias).argmax(-1)[::2]
    return [each.requires_grad_() for each in (hidden, weight, bias)], targets


def candidates(targets, width):
    """Lists that begin with the target, and of which some are short."""
    ids = (targets[:, None] + torch.arange(width, device=targets.device)) % VOCAB
    ids[::3, 2:] = -1
    return ids


def call(utils, head, targets, cap=None, scale=1.0, outputs=OUTPUTS, support=None, others=None):
    settings = 0.7, 512, cap, scale, outputs, support, others
    return utils._ChunkedLogProbFunction.apply(*head, targets, *settings)


def gradients(results, head):
    torch.manual_seed(1)
    trained = [each for each in results if each is not None and each.requires_grad]
    loss = sum((each * torch.randn_like(each)).sum() for each in trained)
    return torch.autograd.grad(loss, [each for each in head if each.requires_grad])


def assert_as_trl(adapter, run, tolerance=1e-4):
    theirs = run()
    adapter.enable()
    torch.testing.assert_close(run(), theirs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("cap", "scale"), [(None, 1.0), (4.0, 0.5)])
@pytest.mark.parametrize("outputs", [("log_probs",), OUTPUTS])
@pytest.mark.parametrize("lists", [(), ("support",), ("others",), ("support", "others")])
def test_every_output_and_gradient_is_trls(adapter, utils, device, cap, scale, outputs, lists):
    head, targets = make_head(device)
    ids = {name: candidates(targets, 9 if name == "support" else 4) for name in lists}

    def run():
        results = call(utils, head, targets, cap, scale, outputs, **ids)
        return results, gradients(results, head)

    assert_as_trl(adapter, run)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("hidden", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("weight", [torch.float32, torch.bfloat16])
def test_products_have_the_type_of_trls(adapter, utils, device, autocast, hidden, weight):
    head, targets = make_head(device, types=(hidden, weight))
    narrow = autocast or hidden == torch.bfloat16
    operands = [each.bfloat16() if narrow else each for each in head[:2]]
    logits = torch.nn.functional.linear(*(each.double() for each in [*operands, head[2]]))
    exact = (logits / 0.7).log_softmax(-1).gather(1, targets[:, None])[:, 0]
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        theirs = call(utils, head, targets)[0]
        adapter.enable()
        ours = call(utils, head, targets)[0]
    torch.testing.assert_close(ours, exact.float(), rtol=0, atol=1e-4)
    # TRL rounds its logits to that type too.
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0.15 if narrow else 1e-4)
    for got, wanted in zip(gradients([ours], head), gradients([exact.float()], head), strict=True):
        assert (got - wanted).norm() < 1e-2 * wanted.norm()


def test_a_frozen_head(adapter, utils, device):
    head, targets = make_head(device)
    head[1:] = [each.detach() for each in head[1:]]
    assert_as_trl(adapter, lambda: gradients(call(utils, head, targets), head))


def test_a_batch_with_no_labels_has_a_gradient_of_zero(adapter, utils, device):
    head, targets = make_head(device, rows=0)
    adapter.enable()
    assert not any(each.any() for each in gradients(call(utils, head, targets), head))


def test_ids_outside_the_support_stay_finite(adapter, utils):
    head, targets = make_head()
    support = candidates(targets, 5)[:, 1:]
    support[0] = -1
    assert_as_trl(adapter, lambda: call(utils, head, targets, support=support)[0])
    results = call(utils, head, targets, support=support, others=candidates(targets, 9))
    assert all(each.isfinite().all() for each in (results[-1], *gradients(results, head)))


def test_too_wide_a_support_goes_to_trl_with_a_warning(adapter, utils):
    head, targets = make_head()
    assert_as_trl(adapter, lambda: call(utils, head, targets, support=candidates(targets, 1023)))
    with pytest.warns(UserWarning, match="TRL's own head"):
        ours = call(utils, head, targets, support=candidates(targets, 1024))
    adapter.disable()
    torch.testing.assert_close(ours, call(utils, head, targets, support=candidates(targets, 1024)))


def test_a_partitioned_head_is_gathered_again(adapter, utils, monkeypatch):
    """With a stand-in for ZeRO-3, which keeps a parameter empty unless it is gathered."""

    @contextlib.contextmanager
    def gathered(*parameters):
        for parameter in parameters:
            parameter.data = parameter.whole.clone()
        yield
        for parameter in parameters:
            parameter.data = torch.empty(0)

    def run():
        head, targets = make_head()
        for parameter in head[1:]:
            parameter.whole, parameter.ds_status = parameter.detach(), "partitioned"
        with gathered(*head[1:]):
            results = call(utils, head, targets, support=candidates(targets, 5))
        return gradients(results, head)

    monkeypatch.setattr(utils, "maybe_gather_lm_head_ctx", gathered)
    assert_as_trl(adapter, run)


def test_enable_can_be_repeated_and_undone(adapter, utils):
    stock = utils._ChunkedLogProbFunction
    adapter.enable()
    adapter.enable(cache_bytes="all")
    with mock.patch.object(rollmark, "linear_score", wraps=rollmark.linear_score) as op:
        call(utils, *make_head())
    assert op.call_args.kwargs["cache_bytes"] == "all"
    adapter.disable()
    assert utils._ChunkedLogProbFunction is stock


def test_an_unknown_trl_is_refused(adapter, trl, utils, monkeypatch):
    stock = utils._ChunkedLogProbFunction
    with monkeypatch.context() as patch:
        patch.setattr(trl, "__version__", "1.21.0")
        with pytest.raises(RuntimeError, match=r"tested with trl 1\.20\.0, and 1\.21\.0 is"):
            adapter.enable()
    monkeypatch.setattr(stock, "forward", lambda ctx, hidden: None)
    with pytest.raises(RuntimeError, match=r"trl 1\.20\.0.*takes \(ctx, hidden\)"):
        adapter.enable()
    assert utils._ChunkedLogProbFunction is stock


def make_tokenizer():
    import tokenizers
    import transformers

    words = {"<pad>": 0, "<eos>": 1} | {f"w{index}": index for index in range(2, 96)}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="w2"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token="<eos>"
    )


PROMPTS = ["w5 w6 w7", "w8", "w9 w10", "w11 w12"]
GOOD = [" w20 w21", " w22 w23 w24", " w25", " w26 w27"]
BAD = [" w30", " w31 w32", " w33 w34 w35", " w36"]
# On fresh rollouts and with no KL term, the loss is 0 whatever the log-probabilities.
ONLINE = {"num_generations": 4, "max_completion_length": 4, "num_iterations": 2, "beta": 0.1}
TRAINERS = {
    "GRPO": ({"prompt": PROMPTS}, {**ONLINE, "temperature": 0.9, "entropy_coef": 0.05}),
    "RLOO": ({"prompt": PROMPTS}, ONLINE),
    "DPO": ({"prompt": PROMPTS, "chosen": GOOD, "rejected": BAD}, {}),
    "KTO": ({"prompt": PROMPTS, "completion": GOOD, "label": [True, False] * 2}, {}),
    "SFT": ({"prompt": PROMPTS, "completion": GOOD}, {}),
}


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    pytest.importorskip("transformers")
    from tiny_models import tiny_model

    folder = tmp_path_factory.mktemp("model")
    tiny_model("gemma2", head_dim=16, final_logit_softcapping=5.0).save_pretrained(folder)
    make_tokenizer().save_pretrained(folder)
    return str(folder)


def train(trl, kind, lora, model_folder, output):
    """Each step's logged metrics, but for times."""
    import datasets
    import transformers

    data, settings = TRAINERS[kind]
    extras = {}
    if "num_generations" in settings:
        extras["reward_funcs"] = lambda completion_ids, **_: [ids[0] / 96 for ids in completion_ids]
    if lora:
        peft = pytest.importorskip("peft")
        extras["peft_config"] = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"])
    config = getattr(trl, f"{kind}Config")(
        str(output),
        max_steps=3,
        per_device_train_batch_size=4,
        # Adam would blow rounding noise in the smallest gradients up to whole steps.
        optim="sgd",
        learning_rate=0.01,
        bf16=False,
        use_cpu=True,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **settings,
    )
    transformers.set_seed(0)
    trainer = getattr(trl, f"{kind}Trainer")(
        model=model_folder, args=config, train_dataset=datasets.Dataset.from_dict(data), **extras
    )
    trainer.train()
    steps = [step for step in trainer.state.log_history if "loss" in step]
    return [{key: value for key, value in step.items() if "time" not in key} for step in steps]


@pytest.mark.parametrize("lora", [False, True], ids=["full", "lora"])
@pytest.mark.parametrize("kind", TRAINERS)
def test_a_trainer_logs_the_same(adapter, trl, utils, model_folder, tmp_path, kind, lora):
    theirs = train(trl, kind, lora, model_folder, tmp_path)
    stock = utils._ChunkedLogProbFunction
    adapter.enable()
    with mock.patch.object(stock, "apply", side_effect=AssertionError("TRL's own head ran")):
        ours = train(trl, kind, lora, model_folder, tmp_path)
    assert len(theirs) == 3
    assert all(step["grad_norm"] > 1e-3 for step in theirs)
    assert ours == [pytest.approx(step, rel=1e-4, abs=1e-5) for step in theirs]


def run_script(monkeypatch, path, flags):
    monkeypatch.setattr(sys, "argv", [path, *flags.split()])
    with mock.patch.dict("os.environ"):
        runpy.run_path(str(ROOT / path), run_name="__main__")


def test_the_example(adapter, model_folder, monkeypatch, capsys):
    run_script(monkeypatch, "examples/grpo_trl.py", f"--model {model_folder} --steps 2")
    _, theirs, ours = map(float, capsys.readouterr().out.splitlines()[-1].split())
    assert abs(theirs) > 1e-4
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_the_timing_script(adapter, monkeypatch, tmp_path):
    pytest.importorskip("peft")
    output = tmp_path / "step.json"
    sizes = "--vocab 300 --hidden 32 --layers 1 --batch 2 --prompt 2 --completion 6"
    flags = f"--device cpu {sizes} --warmup 0 --steps 1 --output {output}"
    run_script(monkeypatch, "scripts/trl_step.py", flags)
    report = json.loads(output.read_text())
    assert report["environment"]["packages"]["trl"].startswith("1.20")
    assert [row["training"] for row in report["rows"]] == ["full"] * 3 + ["lora"] * 3
    for stock, *ours in (report["rows"][:3], report["rows"][3:]):
        for row in ours:
            assert 0 < row["head_ms"] < row["step_ms"]
            assert row["entropy"] == pytest.approx(stock["entropy"], rel=1e-3)
            assert row["grad_norm"] == pytest.approx(stock["grad_norm"], rel=2e-2)
