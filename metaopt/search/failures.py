"""Why a trial failed, in words, and whether it might pass if it ran again."""

import builtins

LOST_WORKERS = "the workers that ran it kept dying"
_OF_THE_MOMENT = (MemoryError, OSError)


def in_words(cause: Exception) -> str:
    """A journal keeps only these words, so a library's own `OSError` must say that it is one."""
    words = f"{type(cause).__name__}: {cause}"
    kind = next((each for each in _OF_THE_MOMENT if isinstance(cause, each)), None)
    return words if kind is None or is_of_the_moment(words) else f"{kind.__name__}: {words}"


def is_of_the_moment(error: str | None) -> bool:
    """Whether the fault was the machine's and not the candidate's."""
    kind = getattr(builtins, (error or "").partition(":")[0], None)
    return error == LOST_WORKERS or (isinstance(kind, type) and issubclass(kind, _OF_THE_MOMENT))
