"""Errors meant for people: the command line prints their message and no traceback."""


class Failure(Exception):
    """podledger could not do its work. The message names the place and the cause."""

    exit_status = 1


class BadInput(Failure):
    """A flag, setting or file is wrong, and trying again will not help."""

    exit_status = 2
