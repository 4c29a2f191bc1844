"""The exceptions. A file that cannot be read is an OSError, and a want of memory a MemoryError."""


class Error(Exception):
    """The base of thunkrt's own exceptions."""


class ProgramError(Error):
    """The program is malformed, unsupported, damaged or too new."""


class ArgumentError(Error, ValueError):
    """A name, a value or an option does not fit the program."""


class RunError(Error, RuntimeError):
    """A run failed. The runner works on, with the state that it had before."""


class DeadlineMissed(RunError, TimeoutError):
    """A run took longer than its runner's timeout."""


class Cancelled(RunError):
    """A run was cancelled."""
