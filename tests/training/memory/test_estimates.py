"""The estimate of activations, beside what PyTorch keeps for the backward pass of real layers."""

import pytest
import torch
import transformers

from deskfarm.training.memory.estimates import Estimates, Passes
from deskfarm.training.memory.inputs import Situation
from deskfarm.training.memory.survey import shape_of
from deskfarm.training.memory.workload import workload_of
from deskfarm.training.spec import SftSpec
from tests.support.large_models import machine

TOKENS = 256
# These are the proportions of the 8B and 9B models, at a sixteenth of their width.
TEXT = {"hidden_size": 256, "intermediate_size": 768, "vocab_size": 8, "num_hidden_layers": 4}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 1, "head_dim": 64}
LINEAR = {"linear_num_key_heads": 1, "linear_num_value_heads": 2}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(("kind", "text"), [("qwen3_vl", HEADS), ("qwen3_5", HEADS | LINEAR)])
def test_activations_are_overestimated_by_less_than_twice(kind, text, precision):
    config = transformers.AutoConfig.for_model(kind, text_config=TEXT | text, vision_config=VISION)
    shape = shape_of(config, 1, 1)
    spec = SftSpec(model="m", data="d", learner={"precision": precision})
    host = machine(0, has_fast_kernels=False)
    sizes = Estimates(shape, workload_of(spec, Situation(shape=shape, machine=host)), host)
    estimate = sizes.activations(Passes(TOKENS, TOKENS, recompute=False))

    dtype = torch.float32 if precision == "fp32" else torch.bfloat16
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype=dtype)
    weights, kept = {w.untyped_storage().data_ptr() for w in model.parameters()}, {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model.get_decoder()(input_ids=torch.zeros(1, TOKENS, dtype=torch.long), use_cache=False)
    measured = sum(storage.nbytes() for at, storage in kept.items() if at not in weights)
    assert measured < estimate < 2 * measured
