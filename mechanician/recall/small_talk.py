"""Messages that need no memory, and messages that lean on the turn before."""

import re

from mechanician.recall.words import COMMON, terms

_GLANCE = 1000  # characters

_PLEASANTRIES = frozenset(
    terms(
        """hi hello hey hiya howdy morning afternoon evening night bye goodbye later cheers thanks
        thank thx ty please ok okay yes yeah yep no nope sure right alright fine good great nice
        cool awesome perfect wow oh ah hmm lol haha sorry welcome you
        hallo danke vielen dank bitte guten morgen abend tschüss ja nein gut
        bonjour bonsoir salut merci beaucoup oui non d'accord revoir ça
        hola gracias muchas buenos buenas días noches adiós sí vale bien
        olá oi obrigado obrigada bom boa tchau ciao grazie buongiorno bedankt cześć dziękuję
        merhaba teşekkürler привет здравствуйте спасибо пока да нет хорошо доброе добрый
        مرحبا شكرا नमस्ते धन्यवाद"""
    )
)
_CHATTER = _PLEASANTRIES | frozenset(
    terms(
        """got see sounds makes sense lot today going well really never mind helpful day worries
        tag schön au va tardes muy mille большое утро день"""
    )
)
_UNSPACED_PLEASANTRIES = (
    "你好|您好|谢谢你?|謝謝|多谢|再见|早上好|晚上好|晚安|好的|明白了|知道了|没问题|[嗯哈哦啊呀吗]"
    "|こんにちは|こんばんは|おはよう|ありがとう|ございま(?:す|した)|はい|안녕하세요|감사합니다|고마워요?"
)
# Words that turn up in requests on any subject, so sharing one proves nothing.
VAGUE = _CHATTER | frozenset(
    terms(
        """like want need know think tell give help use try find show look take come put let say
        write explain new old best better one two three first last next time year week tomorrow
        tonight thing something anything way now still always people user work long short"""
    )
)
_POINTERS = frozenset(
    terms("it its it's that those them they their he him his she her there then why else instead")
)


def is_small_talk(message: str) -> bool:
    message = message[:_GLANCE]
    if not message.isascii():
        message = re.sub(_UNSPACED_PLEASANTRIES, " hi ", message)
    words = {term for term in terms(message) if term[0].isalnum()}
    asks_about_self = words & {"who", "where", "what"} and words & {"i", "me", "my"}
    if asks_about_self or not words <= COMMON | _CHATTER:
        return False
    return not words or bool(words & _PLEASANTRIES)


def follows_up(message: str) -> bool:
    words = terms(message[:_GLANCE])
    own = set(words) - COMMON - VAGUE
    if not own or words[0] == "and" or words[1:2] == ["about"]:
        return True
    # In a longer message, "it" mostly points at something in that message.
    return len(own) <= 8 and not _POINTERS.isdisjoint(words)
