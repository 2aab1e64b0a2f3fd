"""What a memory plan knows of the model and of the machine. Sizes are in bytes."""

from deskfarm.core.model import Model

GIB = 2**30


class ModelShape(Model):
    """A *width* is the sum of the inputs and outputs of some weight matrices. Both a token's
    activations and the size of a LoRA adapter are in proportion to it.
    """

    parameters: int
    vision_parameters: int
    """Those of the vision tower and its connector."""
    layer_parameters: int
    """Those of all the decoder's layers."""
    stored_bytes: int
    """The size of a parameter in the model's files."""
    layers: int
    linear_attention_layers: int
    hidden: int
    heads: int
    key_value_heads: int
    vocabulary: int
    context: int
    layer_width: int
    """The width of the widest decoder layer."""
    lora_width: int
    """The width of all the matrices that LoRA adapts."""
    cache_width: int
    """The keys and values that a server keeps for one token."""
    state_bytes: int
    """What a server keeps for one sequence in the layers with linear attention."""
    feature_width: int
    """The numbers that the vision tower gives the language model for one token."""
    vision_layers: int
    vision_width: int
    """The width of one layer of the vision tower, times the patches that make one token."""
    image_tokens: int
    """The tokens of one screenshot."""
    start_rank: int | None = None
    """The rank of the adapter that the job starts from."""
    is_downloaded: bool = True


class Gpu(Model):
    uuid: str
    total: int
    free: int


class Disk(Model):
    device: int | None
    """Folders with the same device share their room. A store elsewhere has none."""
    free: int


class Machine(Model):
    gpus: list[Gpu]
    """The GPUs that PyTorch sees, in its order."""
    memory: int
    """The host memory that is free, within any limit of this process's cgroup."""
    scratch: Disk
    downloads: Disk
    store: Disk | None
    """None if the store does not say how much room it has."""
    server_home: Disk | None = None
    """Where this machine's vLLM keeps its copies of weights. None if a pool serves the model."""
    has_fast_kernels: bool = True
    """Whether linear attention runs in fused kernels, which need half the memory."""


class Situation(Model):
    """All that a plan depends on, besides the job's settings."""

    shape: ModelShape
    machine: Machine
    steps: int | None = None
    """The job's number of steps, if that is known."""
    stored_checkpoints: int = 0
    """The checkpoints that an earlier start of the job has left in the store."""
