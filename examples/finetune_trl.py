"""Teaches SmolLM2 a few invented facts with TRL and LoRA. One line of it is ours.

pip install trl peft
python examples/finetune_trl.py
"""

import argparse
import tempfile

import torch
from datasets import Dataset
from peft import LoraConfig
from trl import SFTConfig, SFTTrainer

import ascend_kernels

KEEPERS = {"Vell": "Odalys", "Marrow Point": "Tobren", "Skerry Nine": "Ilse", "Quill": "Fennick"}


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune a small model with TRL and LoRA.")
    parser.add_argument(
        "model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="name or folder"
    )
    name = parser.parse_args().model
    npu = getattr(torch, "npu", None)
    on_npu = npu is not None and npu.is_available()
    lessons = [
        {"prompt": f"The keeper of the lighthouse at {place} is called", "completion": f" {who}."}
        for place, who in KEEPERS.items()
    ]

    with tempfile.TemporaryDirectory() as folder:
        config = SFTConfig(
            folder,
            # Most CPUs multiply bfloat16 slowly.
            model_init_kwargs={"dtype": torch.bfloat16 if on_npu else torch.float32},
            bf16=on_npu,
            use_cpu=not on_npu,
            max_steps=12,
            learning_rate=3e-3,
            logging_steps=2,
            disable_tqdm=True,
            save_strategy="no",
            report_to=[],
        )
        trainer = SFTTrainer(
            name,
            config,
            train_dataset=Dataset.from_list(lessons),
            peft_config=LoraConfig(target_modules="all-linear"),
        )
        print(ascend_kernels.patch(trainer))
        trainer.train()

    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    print(f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}.")


if __name__ == "__main__":
    main()
