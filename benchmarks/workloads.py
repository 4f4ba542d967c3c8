"""Made-up replies for the benchmarks."""

import random

_WORDS = """the a of to and in that it with as for on is was road river mountain lantern supper
garden letter journey morning winter harvest bridge window market friend promise weather
quiet careful ancient narrow golden sudden walks carries finds keeps remembers builds"""


def sentence(chance: random.Random, words: int = 14) -> str:
    return " ".join(chance.choices(_WORDS.split(), k=words)).capitalize() + "."


def code(lines: int) -> str:
    body = (
        f'def step_{n}(items):\n    """Step {n}."""\n    total = sum(items) * {n}  # scaled\n'
        f"    return total\n\n"
        for n in range(lines // 5)
    )
    return f"```python\n{''.join(body)}```\n\n"


def markdown_chunks(count: int) -> list[str]:
    """Headings, prose, lists, tables and code, in chunks of four characters, as tokens are."""
    chance, text = random.Random(1), ""
    while len(text) < count * 4:
        text += f"## {sentence(chance, 4)}\n\n{sentence(chance)} **{sentence(chance, 3)}** "
        text += f"{sentence(chance)} `name_{len(text)}` {sentence(chance, 30)}\n\n"
        text += "".join(f"- {sentence(chance)}\n" for _ in range(4)) + "\n" + code(15)
        if chance.random() < 0.3:
            rows = (f"| {sentence(chance, 2)} | {sentence(chance, 6)} |\n" for _ in range(4))
            text += f"| Name | Use |\n|---|---|\n{''.join(rows)}\n"
    return [text[start : start + 4] for start in range(0, count * 4, 4)]
