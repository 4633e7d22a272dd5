"""The errors that end a run without a verdict."""


class PinsError(Exception):
    """Wrong usage, unreadable input or a failed service. The message is meant for the user."""


class GitError(PinsError):
    """Git failed. The message holds git's own words."""
