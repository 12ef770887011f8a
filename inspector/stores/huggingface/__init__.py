"""The Hugging Face hub cache. docs/stores/huggingface.md has the rules."""

from inspector.stores.huggingface.store import HuggingFaceStore

__all__ = ["HuggingFaceStore"]
