"""The one error that users are meant to read."""

import errno


class Problem(Exception):
    """Something that a person can mend. The message is one line that names the cause and the cure."""


def explain(error: OSError) -> str:
    """The operating system's complaint, as a cause and a cure."""
    where = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{where}. Free some space, then try again."
    return f"{error.strerror or error}{where}." + (" Check the path and its permissions." if where else "")
