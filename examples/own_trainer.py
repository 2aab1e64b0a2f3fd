"""A trainer of your own: GRPO on a LoRA adapter, with an update for each group that differs."""

import argparse
import io
import itertools
import json
import tempfile
from typing import Any

import peft
import PIL.Image
import torch
import transformers

import deskfarm
from deskfarm.client import Sample
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import load

AHEAD = 2
"""Groups that go on running during an update."""
CLIP = 0.2


def logprobs(model: Any, processor: Any, sample: Sample, **options: Any) -> torch.Tensor:
    """Of the sample's reply. The tokens are the server's, and only the pixels are processed."""
    ids = torch.tensor([sample.prompt_token_ids + sample.token_ids])
    inputs = {"input_ids": ids}
    if images := [PIL.Image.open(io.BytesIO(png)).convert("RGB") for png in sample.images]:
        text = processor.image_token * len(images)
        made = processor(text=[text], images=[images], return_tensors="pt", **options)
        inputs |= {name: made[name] for name in made if "pixel" in name or "grid" in name}
        if "mm_token_type_ids" in made:
            inputs["mm_token_type_ids"] = (ids == model.config.image_token_id).long()
    inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
    length = len(sample.token_ids)
    logits = model(**inputs, logits_to_keep=length + 1).logits[0, :-1].float()
    return -torch.nn.functional.cross_entropy(
        logits, inputs["input_ids"][0, -length:], reduction="none"
    )


def loss(now: torch.Tensor, sample: Sample) -> torch.Tensor:
    ratio = (now - now.new_tensor(sample.logprobs)).exp()
    clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
    return -torch.minimum(ratio * sample.advantage, clipped * sample.advantage).mean()


def base_model(name: str, device: str) -> Any:
    """In the server's precision, or the two would disagree before any update."""
    dtype = "float32" if device == "cpu" else "auto"
    return transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).to(device)


def train(args: argparse.Namespace, farm: deskfarm.Farm) -> None:
    processor = transformers.AutoProcessor.from_pretrained(args.model)
    # vLLM applies an adapter to the language model alone.
    lora = peft.LoraConfig(target_modules=r".*(text|language)_model\..*\.[qv]_proj")
    model = peft.get_peft_model(base_model(args.model, args.device), lora)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    policy = {"kind": "vllm", "model": args.model, "weights": args.name, "temperature": 1}
    tasks = itertools.islice(itertools.cycle(load(TasksSpec(path=args.tasks))), args.groups)
    run = farm.submit({"name": args.name, "policy": policy}, tasks=[], open=True)
    to_add = enumerate(tasks)

    def add(count: int) -> None:
        for number, task in itertools.islice(to_add, count):
            run.add(f"group-{number}", task, samples=args.group_size)

    add(AHEAD)
    for group in itertools.islice(run.samples(retries=2), args.groups):
        add(1)
        if not group.has_variance:
            print(f"{group.key}: rewards {group.rewards}, nothing to learn")
            continue
        samples = group.samples()
        for sample in samples:
            now = logprobs(model, processor, sample, **args.processor)
            (loss(now, sample) / len(samples)).backward()
        optimizer.step()
        optimizer.zero_grad()
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            weights = farm.publish(args.name, folder, base=args.model)
        print(f"{group.key}: rewards {group.rewards}, published {weights.ref}")
    run.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("name", help="a new one, for the run and for the weights")
    parser.add_argument("--tasks", help="by default, the starter suite")
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--group-size", type=int, default=8)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--processor", type=json.loads, default={}, help="the server's --mm-processor-kwargs"
    )
    with deskfarm.connect() as farm:
        train(parser.parse_args(), farm)


if __name__ == "__main__":
    main()
