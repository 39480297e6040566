"""How far a decider may go."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

# YAML reads a bare `off` as false.
Mode = Annotated[
    Literal["off", "report", "act"], BeforeValidator(lambda mode: "off" if mode is False else mode)
]
