"""Text as search terms: any script, without case, accents or English endings."""

import re
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer

COMMON = frozenset(
    re.findall(
        r"\S+",
        """a about after again all also am an and any are aren't as at be because been before
    being both
    but by can can't could couldn't did didn't do does doesn't doing don't during each for from had
    has hasn't have haven't having he he's her here hers herself him himself his how i i'd i'll i'm
    i've if in into is isn't it it's its itself just let's many me might more most much must my
    myself no nor not of off on once only or other our ours out over shall she she's should so some
    such than that that's the their theirs them themselves then there there's these they they're
    this those through to too until up us very was wasn't we we'll we're we've were weren't what
    what's when where where's which while who who's whom whose why will with won't would wouldn't
    you you'd you'll you're you've your yours yourself""",
    )
)
# What a stemmer cannot join: "what did I buy?" has to find "I bought".
_IRREGULAR = {
    form: forms.split(":")[0]
    for forms in re.findall(
        r"\S+",
        """become:became begin:began:begun break:broke:broken bring:brought build:built
    buy:bought catch:caught child:children:kid:kids choose:chose:chosen come:came draw:drew:drawn
    drink:drank:drunk drive:drove:driven eat:ate:eaten fall:fell:fallen father:dad feed:fed
    feel:felt fight:fought find:found fly:flew:flown foot:feet forget:forgot:forgotten
    get:got:gotten give:gave:given go:went:gone:goes grow:grew:grown hear:heard hold:held keep:kept
    know:knew:known lead:led learn:learnt lend:lent lose:lost make:made man:men mean:meant meet:met
    mother:mom:mum pay:paid person:people ride:rode:ridden run:ran say:said see:saw:seen sell:sold
    send:sent sing:sang:sung sit:sat sleep:slept speak:spoke:spoken spend:spent stand:stood
    steal:stole:stolen swim:swam take:took:taken teach:taught tell:told think:thought
    throw:threw:thrown tooth:teeth wake:woke wear:wore:worn win:won woman:women
    write:wrote:written favorite:favourite:fave:fav color:colour""",
    )
    for form in forms.split(":")[1:]
}

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where spaces do not mark out words.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
# Python does not count the vowel signs of Indic scripts as letters.
_LETTERS = f"(?:[^\\W_{UNSPACED}]|[\u0900-\u0963\u0971-\u0dff])+"
_EMOJI = "[\u2600-\u27bf\U0001f300-\U0001faff]"
_WORD = f"([{UNSPACED}]+)|({_LETTERS}(?:['-]{_LETTERS})*(?:\\+\\+|#)?|{_EMOJI})"
_ACCENTS = "[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u200c\u200d]"
_PLAIN = str.maketrans("’ʼ‐øłđðıħ", "''-olddih") | str.maketrans({"æ": "ae", "œ": "oe"})


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


def terms(text: str) -> list[str]:
    found: list[str] = []
    for run, word in re.findall(_WORD, fold(text)):
        if run:
            found += [*run, *map(str.__add__, run, run[1:])]
        elif "-" in word:
            found += map(_stem, [*word.split("-"), word.replace("-", "")])
        else:
            found.append(_stem(word))
    return found


def telling_terms(text: str) -> set[str]:
    """Without common words, or single characters, which any two texts share."""
    return {term for term in terms(text) if len(term) > 1 and term not in COMMON}


def plain_words(text: str) -> list[str]:
    """In lower case, but with the accents that a stemmer goes by."""
    return re.findall(_LETTERS, re.sub(_ACCENTS, "", unicodedata.normalize("NFKC", text).lower()))


def is_unspaced(term: str) -> bool:
    """Scripts without spaces are indexed by single characters and by pairs."""
    return not term.isascii() and bool(re.match(f"[{UNSPACED}]", term))


def spaced(name: str) -> str:
    """A name such as `home_town` or `homeTown` as words."""
    return re.sub(r"_|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if word in COMMON:
        return word
    word = word.removesuffix("'s")
    # A stemmer has state, so threads cannot share one.
    return str(Stemmer("english", 0).stemWord(_IRREGULAR.get(word, word)))
