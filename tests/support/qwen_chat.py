"""Qwen's real chat templates, from TRL's wheel, on a tokenizer that splits text as Qwen's does."""

from importlib.resources import files

from tests.support.tiny import SPECIAL

_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"


def processor_with(tiny, template):
    """The tiny model's processor. Tags are single tokens, and so are two line breaks."""
    import tokenizers
    import transformers
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    letters = bytes_to_unicode()
    newline, vocabulary = letters[10], {letter: byte for byte, letter in letters.items()}
    vocabulary |= {token: 256 + n for n, token in enumerate([*SPECIAL, newline * 2])}
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [(newline, newline)]))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.add_special_tokens([*SPECIAL, "<|im_start|>", "<|im_end|>"])
    inner.add_tokens(["<think>", "</think>"])
    processor = transformers.AutoProcessor.from_pretrained(tiny)
    processor.tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token="<|im_end|>"
    )
    source = (files("trl") / "chat_templates" / f"{template}.jinja").read_text()
    processor.chat_template = source.replace(_IMAGE, "<image>")
    return processor
