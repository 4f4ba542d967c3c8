"""Random notebooks, full of the text that is most likely to confuse a reader of Markdown."""

from mechanician.messages import AssistantMessage, Image, ToolCall, ToolResult, Usage
from mechanician.notebook import Alternate, Attachment, Cell, ChatSettings, Kind, Notebook, Status
from mechanician.notebook.boundary import OpenNotepad
from mechanician.notebook.cells import Sent

PIECES = [
    *("## You", "## Answer", "## answer (x)", "## Python", "### Cell output", "## User:", "# T"),
    *("### Tool call (x)", "<!-- mechanician ", '<!-- mechanician {"id":"x"} -->', "-->", "---"),
    *("```", "````", "~~~", "```python", "`", "\\", "\\\\", "\n", "\n", "\n", "\n", "\n\n", " "),
    *("    ", "\t", "\r", "\r\n", "\0", "\x1b[2J", "\x0c", "\x85", "\u2028", "\ufeff", "\xa0"),
    *("word", "é", "日本", "🙂", '"', ",", "(", ")", "[", "]", ": ", "|", "no", "\ud800"),
]


def random_text(rng, most=10):
    return "".join(rng.choices(PIECES, k=rng.randrange(most)))


def random_settings(rng):
    options = {
        "persona": random_text(rng, 4),
        "model": rng.choice(["openai:gpt-5", random_text(rng, 4)]),
        "temperature": rng.choice([0, 0.7, 1e-05]),
        "tools": tuple(random_text(rng, 3) for _ in range(rng.randrange(3))),
    }
    return ChatSettings(**{k: v for k, v in options.items() if rng.random() < 0.15})


def random_message(rng):
    if rng.random() < 0.3:
        return ToolResult("c1", random_text(rng, 3), random_text(rng), rng.random() < 0.5)
    calls = [ToolCall("c1", random_text(rng, 3), random_text(rng)) for _ in range(rng.randrange(3))]
    private = rng.choice([None, {}, {"thinking": random_text(rng)}])
    return AssistantMessage(random_text(rng, 25), tuple(calls), private)


def random_alternate(rng):
    def sometimes():
        return random_text(rng, 5) if rng.random() < 0.3 else ""

    images = [None, Image("image/png", "aGk=")]
    return Alternate(
        text=random_text(rng),
        notation=rng.random() < 0.5,
        prompt=rng.choice([None, random_text(rng)]),
        attachments=tuple(
            Attachment(sometimes(), random_text(rng), rng.choice(images))
            for _ in range(rng.randrange(3))
        ),
        messages=[random_message(rng) for _ in range(rng.randrange(4))],
        output=sometimes(),
        status=rng.choice(list(Status)),
        author=sometimes(),
        persona=sometimes(),
        model=sometimes(),
        usage=Usage(rng.randrange(2), rng.randrange(9)),
        basis=sometimes(),
        sent=rng.choice([Sent(), Sent(random_text(rng), records={"Tools": {}})]),
        notepads=rng.choice([(), (OpenNotepad("work", "1a"), OpenNotepad("team", "", True))]),
        outside=rng.random() < 0.2,
    )


def random_notebook(rng):
    cells = []
    for _ in range(rng.randrange(5)):
        alternates = [random_alternate(rng) for _ in range(rng.choice([1, 1, 2, 3]))]
        showing, hidden = rng.randrange(len(alternates)), rng.random() < 0.2
        kind = rng.choice(list(Kind))
        cells.append(Cell(kind, alternates, showing, hidden, random_settings(rng)))
    return Notebook(cells, random_text(rng, 4), random_settings(rng), ["work"], ["weather"])
