"""The user's advice in a conversation. Each piece keeps the place where it arrived, so nothing earlier changes."""

from collections.abc import Sequence

from msgspec.structs import replace

from hive.models.types import Message
from hive.roles.prompts import render


class AdviceMarks:
    def __init__(self) -> None:
        self._turns: list[int] = []  # for each piece: how many of the model's replies come before it

    def __len__(self) -> int:
        return len(self._turns)

    def extend(self, messages: Sequence[Message], count: int) -> None:
        """The request with these messages holds the first `count` pieces."""
        self._turns += [len(_replies(messages))] * (count - len(self._turns))

    def placed(self, messages: Sequence[Message], advice: Sequence[str]) -> list[Message]:
        placed, replies = list(messages), _replies(messages)
        for turn in sorted(set(self._turns), reverse=True):
            at = replies[turn] if turn < len(replies) else len(placed)
            text = advice_text([each for each, own in zip(advice, self._turns, strict=False) if own == turn])
            # Some chat templates refuse two of the user's messages in a row.
            if (before := placed[at - 1]).role == "user":
                placed[at - 1] = replace(before, content=f"{before.content}\n\n{text}")
            else:
                placed.insert(at, Message("user", text))
        return placed


def advice_text(advice: Sequence[str]) -> str:
    return render("advice.md", advice=advice) if advice else ""


def _replies(messages: Sequence[Message]) -> list[int]:
    return [at for at, message in enumerate(messages) if message.role == "assistant"]
