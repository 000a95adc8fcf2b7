"""TRL's GRPOTrainer, scoring its completions with Rollmark's drop-in.

TRL 1.20's trainer scores tokens inside its own patched LM head and never calls
`selective_log_softmax`, so patching that function would change nothing. This subclass replaces the
one method that scores. Run as a script, it trains both ways and prints the losses side by side.

    python examples/grpo_trl.py --model distilbert/distilgpt2 --steps 4
"""

import argparse
import tempfile

import torch
from datasets import Dataset
from transformers import AutoTokenizer, PrinterCallback, set_seed
from trl import GRPOConfig, GRPOTrainer

from rollmark import compat


class RollmarkGRPOTrainer(GRPOTrainer):
    """For dense, text-only models."""

    def _get_per_token_logps_and_entropies(
        self,
        model,
        input_ids,
        attention_mask,
        logits_to_keep,
        batch_size=None,
        compute_entropy=False,
        compute_aux_loss=False,
        **extras,
    ):
        if compute_aux_loss or any(value is not None for value in extras.values()):
            raise NotImplementedError("images, router losses and sampling masks are not handled")
        size = batch_size or len(input_ids)
        scores = []
        for ids, mask in zip(input_ids.split(size), attention_mask.split(size), strict=True):
            with self.accelerator.autocast():
                logits = model(
                    ids, attention_mask=mask, logits_to_keep=logits_to_keep + 1, use_cache=False
                ).logits
            scores.append(
                compat.selective_log_softmax_and_entropy(
                    logits[:, -logits_to_keep - 1 : -1],
                    ids[:, -logits_to_keep:],
                    temperature=self.temperature,
                    row_mask=mask[:, -logits_to_keep:],
                )
            )
        logps, entropies = (torch.cat(pieces) for pieces in zip(*scores, strict=True))
        return logps, entropies if compute_entropy else None, None


def length_reward(completions, **_):
    return [float(len(completion)) for completion in completions]


def train(trainer_class, model, steps):
    """Each step's logged metrics."""
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(model, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder,
            max_steps=steps,
            per_device_train_batch_size=4,
            num_generations=4,
            max_completion_length=6,
            temperature=0.9,
            # On fresh rollouts and with no KL term, the loss is 0 whatever the log-probabilities.
            num_iterations=2,
            beta=0.1,
            # Adam would blow rounding noise in the smallest gradients up to whole steps.
            optim="sgd",
            learning_rate=1e-2,
            disable_dropout=True,
            gradient_checkpointing=False,
            bf16=False,
            use_cpu=not torch.cuda.is_available(),
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = trainer_class(
            model=model,
            reward_funcs=length_reward,
            args=config,
            train_dataset=Dataset.from_dict({"prompt": ["Yesterday we went to", "My dog"]}),
            processing_class=tokenizer,
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return [entry for entry in trainer.state.log_history if "loss" in entry]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub id or a folder")
    parser.add_argument("--steps", type=int, default=4)
    arguments = parser.parse_args()
    runs = [train(c, arguments.model, arguments.steps) for c in (GRPOTrainer, RollmarkGRPOTrainer)]
    print("step    TRL's loss  with Rollmark")
    for theirs, ours in zip(*runs, strict=True):
        print(f"{theirs['step']:4}  {theirs['loss']:12.6f}  {ours['loss']:13.6f}")


if __name__ == "__main__":
    main()
