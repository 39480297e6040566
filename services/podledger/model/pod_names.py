"""Pod names of the stock shape that are the same on every try, so that a repeat gets a 409."""

from __future__ import annotations

from hashlib import blake2b

ALPHABET = "bcdfghjklmnpqrstvwxz2456789"  # the API server's own, which spells no words
SUFFIX_LENGTH = 5
SUFFIXES = len(ALPHABET) ** SUFFIX_LENGTH
LONGEST_PREFIX = 63 - SUFFIX_LENGTH


def generate_name(job_name: str, index: int | None) -> str:
    if index is None:
        return f"{job_name}-"
    tail = f"-{index}-"
    return job_name[: LONGEST_PREFIX - len(tail)] + tail


def pod_name(job_name: str, job_uid: str, index: int | None, serial: int) -> str:
    return generate_name(job_name, index)[:LONGEST_PREFIX] + _suffix(job_uid, serial)


def _suffix(job_uid: str, serial: int) -> str:
    """An affine permutation: SUFFIXES is a power of 3, so any other multiplier is one to one."""
    key = int.from_bytes(blake2b(job_uid.encode(), digest_size=16).digest())
    key, offset = divmod(key, SUFFIXES)
    number = ((3 * key + 1) * serial + offset) % SUFFIXES
    letters = []
    for _ in range(SUFFIX_LENGTH):
        number, letter = divmod(number, len(ALPHABET))
        letters.append(ALPHABET[letter])
    return "".join(letters)
