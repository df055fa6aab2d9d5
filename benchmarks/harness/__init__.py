"""The parts of bench.py."""


class Refusal(Exception):
    """Bad input. The message is for the user, and ends the command."""


class RunFailed(Exception):
    """A program failed, or gave a wrong result. That is recorded, and the comparison goes on."""


class RunTooSlow(RunFailed):
    """A program was stopped at its time limit."""
