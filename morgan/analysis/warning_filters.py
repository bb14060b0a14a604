"""Keep the warnings that are about the user's table, and drop those that are about our own queries."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


def ignoring_warnings() -> AbstractContextManager:
    """For folds and shuffled rows, whose warnings repeat those of the whole table or concern rows that we made up."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


@contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """Yield a list that holds the block's warnings once it ends. They are still issued, too."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield messages
    for warning in caught:
        if issubclass(warning.category, UserWarning):
            messages.append(str(warning.message))
        warnings.warn(warning.message, stacklevel=4)
