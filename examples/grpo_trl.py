"""TRL's GRPOTrainer, stock and with Rollmark. Prints the losses side by side.

python examples/grpo_trl.py --model distilbert/distilgpt2 --steps 4
"""

import argparse
import tempfile

import torch
from datasets import Dataset
from transformers import AutoTokenizer, PrinterCallback, set_seed
from trl import GRPOConfig, GRPOTrainer

import rollmark.integrations.trl


def length_reward(completions, **_):
    return [float(len(completion)) for completion in completions]


def train(model, steps):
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
        trainer = GRPOTrainer(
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
    stock = train(arguments.model, arguments.steps)
    rollmark.integrations.trl.enable()
    enabled = train(arguments.model, arguments.steps)
    print("step    TRL's loss  with Rollmark")
    for theirs, ours in zip(stock, enabled, strict=True):
        print(f"{theirs['step']:4}  {theirs['loss']:12.6f}  {ours['loss']:13.6f}")


if __name__ == "__main__":
    main()
