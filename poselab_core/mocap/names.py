"""What the names of a rig's bones say about them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from poselab_core.presets import preset_table

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[左右]|[^\x00-\x7f左右]+")


class BoneName(NamedTuple):
    side: str
    """`left`, `right` or empty."""
    words: tuple[str, ...]
    """In lower case, without namespace, side and digits."""

    @property
    def stem(self) -> str:
        return "".join(self.words)

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.stem) is not None

    @property
    def is_helper(self) -> bool:
        other = vocabulary("other")
        return self.says(other["helper"]) or any(word in other["helper_words"] for word in self.words)


def vocabulary(section: str) -> dict:
    return preset_table("rigs/words.toml")[section]


def read_names(names: Sequence[str]) -> list[BoneName]:
    """Split each name into its side and its other words."""
    side_of = {word: side for side, words in vocabulary("sides").items() for word in words}
    split = [[word.lower() for word in _WORD.findall(re.split(r"[:|]", name[-200:])[-1])] for name in names]
    every_word = {word for words in split for word in words}

    def unglue(word: str) -> list[str]:
        # A first letter is a side only if the twin exists: "lfemur" has "rfemur", but "leg" has no "reg".
        for mine, twin in (("left", "right"), ("right", "left"), ("l", "r"), ("r", "l")):
            if word not in side_of and word.startswith(mine) and (len(mine) > 1 or twin + word[1:] in every_word):
                return [mine, word[len(mine) :]]
        return [word]

    bones = []
    for glued in split:
        words = [part for word in glued for part in unglue(word)]
        sides = [side_of[word] for word in words if word in side_of]
        bones.append(BoneName(sides[-1] if sides else "", tuple(word for word in words if word not in side_of)))
    return bones
