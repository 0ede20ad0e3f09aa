"""The user's own code: which it is, and whether it has changed."""

from metaopt.own_code.modules import is_own
from metaopt.own_code.reader import code_digest

__all__ = ["code_digest", "is_own"]
