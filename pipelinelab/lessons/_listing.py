"""For widgets whose subject is hand-written code: they run the very text that their code panel shows."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=64)
def defined(listing: str, name: str) -> Any:
    """What a listing binds to `name`. Listings are the lesson's own templates, and never hold a user's text."""
    namespace: dict[str, Any] = {"__name__": "listing"}
    exec(listing, namespace)
    return namespace[name]
