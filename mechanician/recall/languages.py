"""Which language a text is in, and its words without that language's endings."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

from Stemmer import Stemmer

from mechanician.recall.words import COMMON, UNSPACED, fold, plain_words, terms

ENGLISH = "english"
OTHER_LATIN, OTHER_SCRIPT = "other latin", "other script"  # These have no stemmer.

_GLANCE = 400  # characters

_SCRIPTS = {
    "russian": "\u0400-\u04ff",
    "greek": "\u0370-\u03ff",
    "armenian": "\u0530-\u058f",
    "arabic": "\u0600-\u06ff",
    "hindi": "\u0900-\u097f",
    "tamil": "\u0b80-\u0bff",
}
_NOT_LATIN = "[\u0370-\u1dff\u3040-\ud7ff]"

# Frequent words, but for those that English has too.
_FUNCTION_WORDS = {
    "german": """ich du er wir mein meine meinen meinem meiner mir mich der das dem den des ein eine
        einen einem und oder ist sind habe hat haben nicht kein keine mit für von zu zum zur auf im
        bei nach aus wie wo wer wann welche auch gern sehr soll kann es sie""",
    "french": """je j tu il elle nous vous mon ma mes le la les l un une des du de et ou où est suis
        sont ai pas ne avec dans sur au aux en que qui qu quel quelle ce cette très chez""",
    "spanish": """yo mi mis tu el la los las un una unos del de y es soy estoy está tengo tiene con
        para por en que qué cuál cómo dónde quién cuándo se su muy al lo gusta gustan""",
    "portuguese": """eu meu minha meus minhas você os um uma da dos das de e é sou estou está tenho
        tem não com para por em na que qual onde quem quando se muito gosto""",
    "italian": """io mio mia miei mie mi il lo la gli le un una uno di del della e è sono ho ha non
        con nel nella che cosa quale dove chi quando si molto piace""",
    "dutch": """ik jij je mijn wij de het een en ben zijn heb heeft niet geen met voor van op naar
        wat waar wie hoe ook graag dat""",
    "swedish": """jag du vi mitt mina och är har inte ett en med för på av att det som vad hur""",
    "polish": """ja mój moja moje mam jest jestem są nie się w z na że co jak gdzie kto czy dla
        bardzo lubię""",
    "turkish": """benim bir ve bu şu için ile çok değil ne nerede nasıl mi mı daha""",
    "indonesian": """saya aku kamu yang dan di ke dari ini itu tidak dengan untuk apa adalah""",
    "russian": """я ты он она мы вы они мне меня мой моя мои и а но в на с у к о по из за для не
        что как где кто когда какой какая это""",
    OTHER_SCRIPT: "我 你 他 她 的 了 是 吗 呢 吧 啊 什么 怎么 我的 你的 の は が を に です ます",
}
_OWN_LETTERS = {
    "german": "äöüß",
    "french": "èêçœ",
    "spanish": "ñ",
    "portuguese": "ãõç",
    "swedish": "åäö",
    "polish": "ąćęłńśźż",
    "turkish": "ğışçöü",
}
_LATIN = [name for name in _FUNCTION_WORDS if name not in (*_SCRIPTS, OTHER_SCRIPT)]


def language_of(text: str) -> str:
    """Empty if nothing tells, as with most names and bare keywords."""
    text = text[:_GLANCE]
    if not text.isascii() and (language := _by_script(text)):
        return language
    # Names, such as Los Angeles or Łódź, are the same in any language.
    found = re.findall(r"(?<![\w./-])[^\W\d_]+(?![\w/=(-]|\.\w)", text)
    words = {word.lower() for word in found[:1]} | set(filter(str.islower, found))
    votes = Counter(language for word in words for language in _languages_with(word))
    english = len(words & COMMON - {"a", "i", "in", "me", "no", "do", "on", "was", "am", "as"})
    language, count = max(votes.items(), key=lambda vote: vote[::-1], default=("", 0))
    if count > english and count * 8 >= len(words):
        return language
    if sum(not word.isascii() for word in words) > max(english, 1):
        return OTHER_LATIN
    return ENGLISH if english or "I" in found else ""


def is_foreign(language: str) -> bool:
    return language not in ("", ENGLISH)


def is_in_latin_letters(language: str) -> bool:
    return language != OTHER_SCRIPT and language not in _SCRIPTS


@cache
def function_terms(language: str) -> frozenset[str]:
    return frozenset(terms(_FUNCTION_WORDS.get(language, "")))


def stems(text: str, languages: Iterable[str]) -> list[tuple[str, str]]:
    """Each word with its stem, which is marked so that it equals no term.

    A word's script picks its stemmer. One in Latin letters gets a stem for each of `languages`.
    """
    latin = [language for language in languages if language in _LATIN]
    if text.isascii() and not latin:
        return []
    return [
        (word, _stem(word, language))
        for word in plain_words(text)
        for language in (_stemmers_by_script(word[0]) if word[0] >= "\u0370" else latin)
        if len(word) > 2
    ]


def _by_script(text: str) -> str:
    letters = re.findall(_NOT_LATIN, text)
    # Latin names turn up in any script, and one Chinese character says as much as three letters.
    weight = len(letters) + 2 * len(re.findall(f"[{UNSPACED}]", text))
    if 2 * weight <= len(re.findall("[a-zA-Z]", text)):
        return ""
    return next(
        iter(_stemmers_by_script(letters[len(letters) // 2] if letters else "")), OTHER_SCRIPT
    )


@lru_cache(maxsize=5000)
def _stemmers_by_script(letter: str) -> list[str]:
    return [name for name, letters in _SCRIPTS.items() if re.match(f"[{letters}]", letter)]


@lru_cache(maxsize=50_000)
def _languages_with(word: str) -> list[str]:
    return [
        language
        for language in _LATIN
        if word in _function_words(language)
        or not set(word).isdisjoint(_OWN_LETTERS.get(language, ""))
    ]


@cache
def _function_words(language: str) -> frozenset[str]:
    return frozenset(_FUNCTION_WORDS[language].split())


@lru_cache(maxsize=50_000)
def _stem(word: str, language: str) -> str:
    return "#" + fold(Stemmer(language, 0).stemWord(word))
