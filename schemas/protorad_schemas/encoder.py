"""The encoder's input and identity. Standard library only, because `protorad.embed` imports it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Pooling = Literal["mention", "sentence"]
# In an encoder's directory; records the pooling that the encoder was trained with.
POOLING_FILE = "pooling.json"


class Passage(NamedTuple):
    """A text and the character span of a mention in it. `end == 0` selects the whole text."""

    text: str
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class EncoderIdentity:
    name: str
    pooling: Pooling
    digest: str  # of the weights, vocabulary and pooling; independent of the model's path
