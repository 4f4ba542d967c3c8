import random

import pytest

from mechanician.errors import InputError
from mechanician.notebook import Kind
from mechanician.notebook.notation import Expansion, classify, escape, expand
from mechanician.prompts import PromptLibrary


@pytest.fixture
def library(home):
    (home / "prompts").mkdir(parents=True)
    (home / "prompts/Wrap.md").write_text(
        "---\nparameters: {tag: w}\ntemperature: 0\nmodel: local\n---\n<{{tag}}>{{text}}</>"
    )
    return PromptLibrary()


@pytest.fixture
def expanded(library):
    return lambda text: expand(text, library, lambda: "ABOVE #Brief", lambda: "BLOCK")


@pytest.mark.parametrize(
    ("line", "kind", "text"),
    [
        ("~", Kind.BLOCK, ""),
        ("~ Trip plans ", Kind.BLOCK, "Trip plans"),
        ("' why?\nreally", Kind.SIDE, "why?\nreally"),
        ("\\~ 5 km", Kind.CHAT, "~ 5 km"),
        ("\\' a", Kind.CHAT, "' a"),
        *((line, Kind.CHAT, line) for line in ("'Tis late", "~/notes", "~ a\nb", "'", "\\n", "")),
    ],
)
def test_classify(line, kind, text):
    assert classify(line) == (kind, text)


@pytest.mark.parametrize(
    "text",
    [
        *("#include <x>", "@property", "a@Yoda.org", "![x](y)", "/etc/hosts is broken", "#brief"),
        *("@Yodas", "@Yoda/pkg", "@Yoda.com", "@Yoda-bot", "x.org/#Brief", "#Yoda", r"\@property"),
        *("`@Yoda`", "a `` ` #Brief `` b", "```\n@Yoda\n```", "~~~\n!Wrap x", "a:\n\n    @Yoda"),
        *("  spaces \r\n\n", "a | b ^ c", "````\n```\n@Yoda\n````"),
    ],
)
def test_plain_text_comes_back_byte_for_byte(expanded, text):
    assert expanded(text) == Expansion(text)


@pytest.mark.parametrize(
    ("text", "prompt", "persona"),
    [
        ("@Yoda why?", "why?", "Yoda"),
        ("@Yoda, why?", "why?", "Yoda"),
        ("Tell me, @Yoda, why?", "Tell me, Yoda, why?", "Yoda"),
        ("@Yoda", "Yoda", "Yoda"),
        ('@Tutor|"art history" go', "go", "Tutor|art history"),
        ("```\nx\n```\n@Yoda", "```\nx\n```\nYoda", "Yoda"),
        (r"\@Yoda \\#Brief", r"@Yoda \#Brief", None),
        ("!Wrap some text", "<w>some text</>", None),
        ("!Wrap|a !Wrap|b x", "<a><b>x</></>", None),
        ("@Yoda !Wrap|a^", "<a>ABOVE #Brief</>", "Yoda"),
        ("!Wrap^^ in French", "<w>BLOCK</>\n\nin French", None),
    ],
)
def test_marks(expanded, text, prompt, persona):
    assert (expanded(text).prompt, expanded(text).persona) == (prompt, persona)


def test_modifiers_follow_the_message_and_hold_for_one_reply(expanded):
    prompt = expanded("#Brief|7 Why #Translated|French?").prompt
    assert prompt.startswith("Why ?\n\nFor this reply only")
    assert "7 words" in prompt and "in French," in prompt


def test_a_prompts_settings_come_with_it(expanded):
    assert expanded("!Wrap x") == Expansion("<w>x</>", None, 0, "local")


def test_a_function_without_text_points_at_the_attachment(expanded):
    assert "attached" in expanded("!Wrap").prompt


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("@Yoda @Editor hi", "Keep one"),
        ("hi #Translated", "lacks an argument"),
        ("@Yoda|x hi", "too many"),
        ("#Brief^", "only a !Function"),
        ("!Wrap^", "nothing above"),
        ("!Wrap " * 51, "over 50 prompts"),
    ],
)
def test_mistakes(library, text, problem):
    with pytest.raises(InputError, match=problem):
        expand(text, library, str, str)


def test_pasted_text_comes_out_as_pasted(library, expanded):
    pieces = ["@Yoda", "#Brief", "!Wrap", "|", "^", '"', "\\", "`", "```", " ", " ", "\n", ",", "a"]
    rng = random.Random(1)
    for _ in range(3000):
        paste = "".join(rng.choices(pieces, k=rng.randrange(1, 9)))
        assert expanded(escape(paste, [(0, len(paste))], library)) == Expansion(paste)
        before, after = rng.choice(["!Wrap ", "@Yoda x", "#Brief", "#Brief,"]), " #Formal"
        span = (len(before), len(before + paste))
        prompt = expanded(escape(before + paste + after, [span], library)).prompt
        assert paste in prompt or paste.isspace()


def test_typed_marks_stay_live_beside_a_paste(library, expanded):
    escaped = escape("!Wrap   @Yoda x", [(6, 15)], library)
    assert expanded(escaped) == Expansion("<w>  @Yoda x</>", None, 0, "local")
