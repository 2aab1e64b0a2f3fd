"""Measures the similarity of instructions, with a sentence-embedding model on the CPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from deskfarm.core.errors import BadInput

Vectors = NDArray[np.float32]

_BATCH = 16
_TOKENS = 256
_SHORTLIST = 5


@dataclass(frozen=True)
class Embedding:
    sentence: Vectors
    tokens: Vectors
    weights: Vectors
    """Each token's weight. The model gives longer vectors to the words that matter more."""

    @classmethod
    def of(cls, states: Vectors) -> "Embedding":
        """`states` has the model's vector for each token, including the start and end tokens."""
        total, words = states.sum(axis=0), states[1:-1] if len(states) > 2 else states
        lengths = np.linalg.norm(words, axis=1)
        weights = lengths**2 / (lengths**2).sum()
        return cls(total / np.linalg.norm(total), words / lengths[:, None], weights)

    def similarity(self, other: "Embedding") -> float:
        """Average the sentences' cosine with how well each sentence's tokens match the other's.

        Different tasks in one application have a high cosine, but words with no counterpart.
        """
        cosines = self.tokens @ other.tokens.T
        matched = (cosines.max(axis=1) @ self.weights + cosines.max(axis=0) @ other.weights) / 2
        # Without rounding, an instruction's similarity to itself could fall short of 1.
        return round(float(self.sentence @ other.sentence + matched) / 2, 4)

    def nearest(self, others: Sequence["Embedding"]) -> tuple[int, float]:
        """Return the index of the most similar embedding, and its similarity."""
        cosines = np.array([other.sentence for other in others]) @ self.sentence
        shortlist = map(int, np.argsort(-cosines, kind="stable")[:_SHORTLIST])
        return max(((n, self.similarity(others[n])) for n in shortlist), key=lambda pair: pair[1])


Encode = Callable[[Sequence[str]], list[Embedding]]


@cache
def encoder(name: str) -> Encode:
    """`name` is a model on the Hugging Face hub, or a folder."""
    try:
        import torch
        from transformers import AutoModel, AutoTokenizer, logging
    except ImportError as error:
        raise BadInput(
            f"the overlap check needs {error.name}: pip install 'deskfarm[train]'"
        ) from error
    logging.disable_progress_bar()
    try:
        tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise BadInput(f"overlap.model: {name} cannot be loaded: {cause}") from error

    def encode(texts: Sequence[str]) -> list[Embedding]:
        found: dict[str, Embedding] = {}
        by_length = sorted(dict.fromkeys(texts), key=len)  # Sorted batches need little padding.
        for start in range(0, len(by_length), _BATCH):
            batch = by_length[start : start + _BATCH]
            tokens = tokenizer(
                batch, padding=True, truncation=True, max_length=_TOKENS, return_tensors="pt"
            )
            with torch.inference_mode():
                states = model(**tokens).last_hidden_state.float()
            for text, row, mask in zip(batch, states, tokens["attention_mask"], strict=True):
                found[text] = Embedding.of(row[mask.bool()].numpy())
        return [found[text] for text in texts]

    return encode
