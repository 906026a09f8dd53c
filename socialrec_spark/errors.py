"""Failures that a user can act on. The command line prints their message and no stack trace."""


class SocialRecError(Exception):
    exit_code = 1


class InputError(SocialRecError, ValueError):
    """Bad data, flags or Params, or input past a stated limit."""

    exit_code = 2


class DivergedError(SocialRecError, ArithmeticError):
    """Training produced a value that is not finite."""


class ConflictError(SocialRecError):
    """Another job published a version while this one was working from the previous one."""


class WorseModelError(SocialRecError):
    """A new model was not published because the live one is better."""

    exit_code = 3
