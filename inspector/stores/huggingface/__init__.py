"""The Hugging Face hub cache. docs/huggingface.md has the rules."""

from inspector.stores.huggingface.store import HuggingFaceStore

__all__ = ["HuggingFaceStore"]
