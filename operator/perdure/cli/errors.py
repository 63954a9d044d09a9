"""The two ways in which a command ends badly. Each is one message and no traceback."""


class CommandError(Exception):
    """The run or the check failed, or could not be reached."""

    exit_code = 1


class BadInputError(CommandError):
    exit_code = 2
