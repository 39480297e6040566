"""Keeps text from files and clusters from acting on a terminal."""

from __future__ import annotations

import sys


def printable(text: str) -> str:
    """Spells out whatever is not a visible character or a space, so `ESC` becomes `\\x1b`.

    That covers escape sequences, line breaks, and marks that reverse or hide text. Brackets are
    left alone: print the result as it is, or give rich a `Text`, never a string with markup.
    """
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )


def say(*lines: str) -> None:
    """Progress and reports go to standard error, so that standard output is only data."""
    for line in lines:
        print(printable(line), file=sys.stderr)
