#!/usr/bin/env python3
"""Times the steps of TRL's GRPOTrainer, stock and with Rollmark, in full and under LoRA.

The model is random, of Qwen3-0.6B's size by default, and nothing is downloaded. The completions are
random tokens, so a step is all of training and none of generation. The heads take turns, step by
step, on one batch and with a learning rate of 0, so their entropies and gradients can be compared.
"""

import argparse
import datetime
import gc
import importlib.metadata
import json
import os
import platform
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", TRL_EXPERIMENTAL_SILENCE="1")  # Read at import.

import datasets
import peft
import tokenizers
import torch
import transformers
import trl
from trl.trainer import utils

from rollmark import _C
from rollmark.integrations import trl as adapter

HEADS = ("trl", "rollmark", "rollmark-all")
PACKAGES = ("torch", "triton", "transformers", "trl", "peft", "accelerate", "datasets")
STOCK = utils._ChunkedLogProbFunction


def mark(on_gpu: bool) -> Any:
    """This moment, in the device's own order of work."""
    if not on_gpu:
        return time.perf_counter()
    event = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
    event.record()
    return event


def milliseconds(start: Any, end: Any) -> float:
    return float((end - start) * 1e3 if isinstance(start, float) else start.elapsed_time(end))


def take_peak(on_gpu: bool) -> float:
    """The most MiB that were allocated since the last call. It is 0 on a CPU."""
    if not on_gpu:
        return 0
    peak = torch.cuda.max_memory_allocated() / 2**20
    torch.cuda.reset_peak_memory_stats()
    return peak


class TimedHead:
    """Marks where a head's forward pass begins and ends, and then its backward pass."""

    def __init__(self, head: Any) -> None:
        self.head = head
        self.marks: list[Any] = []
        self.peaks: list[float] = []  # Each since the mark before.

    def apply(self, hidden: torch.Tensor, *arguments: Any) -> Any:
        on_gpu = hidden.is_cuda  # A hook that held its own tensor would never be freed.

        def add_mark(_gradient: object = None) -> None:
            # The device is idle when the head begins, so reading the peak later would be timed.
            self.peaks.append(take_peak(on_gpu))
            self.marks.append(mark(on_gpu))

        add_mark()
        outputs = self.head.apply(hidden, *arguments)
        add_mark()
        outputs[0].register_hook(add_mark)
        hidden.register_hook(add_mark)  # type: ignore[no-untyped-call]
        return outputs


class Turns(transformers.TrainerCallback):  # type: ignore[misc]
    """Gives each step the next head, and measures it."""

    def __init__(self, on_gpu: bool) -> None:
        self.on_gpu = on_gpu
        self.steps: list[dict[str, Any]] = []

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.name = HEADS[len(self.steps) % len(HEADS)]
        utils._ChunkedLogProbFunction = STOCK
        if self.name != "trl":
            adapter.enable(cache_bytes="all" if self.name == "rollmark-all" else None)
        self.timed = utils._ChunkedLogProbFunction = TimedHead(utils._ChunkedLogProbFunction)
        if self.on_gpu:
            torch.cuda.synchronize()
        take_peak(self.on_gpu)
        self.start = time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()
        step_ms = (time.perf_counter() - self.start) * 1e3
        start, scored, back, end = self.timed.marks  # Fails unless the head ran once, both ways.
        forward, backward = milliseconds(start, scored), milliseconds(back, end)
        self.steps.append(
            {
                "head": self.name,
                "step_ms": step_ms,
                "head_ms": forward + backward,
                "forward_ms": forward,
                "backward_ms": backward,
                "peak_mib": max(*self.timed.peaks, take_peak(self.on_gpu)),
                "head_peak_mib": max(self.timed.peaks[1::2]),
            }
        )

    def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "grad_norm" in logs:
            self.steps[-1].update(entropy=logs["entropy"], grad_norm=logs["grad_norm"])


def make_model(flags: argparse.Namespace) -> Any:
    config = transformers.Qwen3Config(
        vocab_size=flags.vocab,
        hidden_size=flags.hidden,
        intermediate_size=3 * flags.hidden,
        num_hidden_layers=flags.layers,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=flags.hidden // 8,
        tie_word_embeddings=True,
    )
    transformers.set_seed(0)
    with torch.device(flags.device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def make_tokenizer() -> Any:
    words = tokenizers.models.WordLevel({"<pad>": 0, "<eos>": 1}, unk_token="<pad>")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words), pad_token="<pad>", eos_token="<eos>"
    )


def train(model: Any, flags: argparse.Namespace, lora: bool) -> list[dict[str, Any]]:
    """Every step's measurements, but for those that warm up."""
    on_gpu = flags.device == "cuda"
    prompt = torch.randint(2, flags.vocab, (flags.prompt,)).tolist()
    completions = torch.randint(2, flags.vocab, (flags.batch, flags.completion)).tolist()
    rollout = {"prompt_ids": [prompt] * flags.batch, "completion_ids": completions}

    def reward(completions: list[str], **_: Any) -> list[float]:
        """None is the mean, so every token has a gradient and Rollmark can skip none."""
        return [float(index % 2) for index in range(len(completions))]

    turns = Turns(on_gpu)
    count = (flags.warmup + flags.steps) * len(HEADS)
    with tempfile.TemporaryDirectory() as folder:
        config = trl.GRPOConfig(
            folder,
            max_steps=count,
            per_device_train_batch_size=flags.batch,
            num_generations=flags.batch,
            max_completion_length=flags.completion,
            learning_rate=0.0,
            use_cpu=not on_gpu,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = trl.GRPOTrainer(
            model=model,
            args=config,
            reward_funcs=reward,
            rollout_func=lambda *_: {**rollout, "logprobs": None},
            train_dataset=datasets.Dataset.from_dict({"prompt": ["unused"] * count}),
            processing_class=make_tokenizer(),
            peft_config=peft.LoraConfig(r=16, target_modules="all-linear") if lora else None,
            callbacks=[turns],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    trainer.accelerator.free_memory()
    return turns.steps[flags.warmup * len(HEADS) :]


def summarise(training: str, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each head: medians, the highest peak, and the gain over TRL's."""
    rows: list[dict[str, Any]] = []
    for head in HEADS:
        own = [step for step in steps if step["head"] == head]
        row: dict[str, Any] = {"training": training, "head": head}
        for key in ("step_ms", "head_ms", "forward_ms", "backward_ms", "entropy", "grad_norm"):
            row[key] = statistics.median(step[key] for step in own)
        for key in ("peak_mib", "head_peak_mib"):
            row[key] = max(step[key] for step in own)
        rows.append(row)
        for part in ("step", "head"):
            row[f"{part}_speedup"] = rows[0][f"{part}_ms"] / row[f"{part}_ms"]
        row["steps"] = own
    return rows


def table(rows: list[dict[str, Any]]) -> str:
    lines = [
        "| Training | Head | Step (ms) | Speed-up | Head (ms) | Speed-up | Forward | Backward "
        "| Peak (MiB) | In the head | Entropy | Gradient norm |",
        "|---|---|" + "--:|" * 10,
    ]
    for row in rows:
        lines.append(
            "| {training} | {head} | {step_ms:.1f} | {step_speedup:.3f}x | {head_ms:.2f} "
            "| {head_speedup:.2f}x | {forward_ms:.2f} | {backward_ms:.2f} | {peak_mib:,.0f} "
            "| {head_peak_mib:,.0f} | {entropy:.4f} | {grad_norm:.4g} |".format(**row)
        )
    return "\n".join(lines)


def environment(device: str) -> dict[str, Any]:
    return {
        "commit": _C.commit,
        "dirty": _C.dirty,
        "time": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        "device": torch.cuda.get_device_name() if device == "cuda" else platform.machine(),
        "python": platform.python_version(),
        "packages": {name: importlib.metadata.version(name) for name in PACKAGES},
    }


def read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--output", type=Path, default="reports/trl-step.json", help="JSON file")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="where to train")
    for name, default, meaning in [
        ("vocab", 151936, "vocabulary size"),
        ("hidden", 1024, "hidden size, a multiple of 16"),
        ("layers", 28, "number of layers"),
        ("batch", 8, "completions in a step, an even number"),
        ("prompt", 32, "tokens in the prompt"),
        ("completion", 1024, "tokens in each completion"),
        ("warmup", 2, "steps of each head that are left out"),
        ("steps", 7, "steps of each head that are measured"),
    ]:
        parser.add_argument(f"--{name}", type=int, default=default, help=meaning)
    flags = parser.parse_args()
    if flags.steps < 1 or flags.warmup < 0 or flags.batch % 2:
        parser.error("--steps must be at least 1, --warmup at least 0, and --batch even")
    if flags.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device; --device cpu needs none")
    return flags


def main() -> None:
    flags = read_flags()
    flags.output.parent.mkdir(parents=True, exist_ok=True)
    settings = {name: value for name, value in vars(flags).items() if name != "output"}
    rows: list[dict[str, Any]] = []
    report = {"environment": environment(flags.device), "settings": settings, "rows": rows}
    model = make_model(flags)
    for training in ("full", "lora"):  # LoRA comes last, since it changes the model.
        gc.collect()  # The last trainer's optimizer would count in the peak.
        rows += summarise(training, train(model, flags, lora=training == "lora"))
        flags.output.write_text(json.dumps(report, indent=1) + "\n")
        print(table(rows[-len(HEADS) :]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
