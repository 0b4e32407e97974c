"""The nouns of the product, apart from any store or protocol."""

from waiting_room.model.fields import Input, Output, Query

__all__ = ["Input", "Output", "Query"]
