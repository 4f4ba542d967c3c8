import random
import subprocess
import sys
from datetime import date, timedelta

import pytest

from mechanician.database import Database
from mechanician.recall import Entry, Index, index, postings
from mechanician.recall.languages import language_of

NOTES = {
    "weather": "it's raining",
    "ticket": "AB-12 is blocked",
    "other ticket": "AB-13 needs 12 reviews",
    "warning": "do NOT reboot",
    "systems": "writes C++",
    "games": "writes C#",
    "vitamin": "takes C daily",
    "beijing": "我住在北京的朝阳区",
    "tokyo": "東京でラーメンを食べた",
    "seoul": "서울에서 살아요",
    "thai": "ฉันชอบกินข้าวผัด",
    "hindi": "मुझे किताबें पसंद हैं",
    "russian": "Живу в Петербурге",
    "arabic": "أحب القَهْوَة",
    "drink": "Café crème in Łódź",
    "street": "Hauptstraße",
    "home_town": "Leeds",
    "favouriteColour": "green",
    "GitHub": "octo",
    "shopping": "I bought lamps",
    "mood": "🎉",
}


@pytest.fixture
def database(home):
    database = Database(home / "index.db", 1, lambda db: None)
    yield database
    database.close()


@pytest.fixture
def notes(database):
    return Index(database, lambda: [Entry(k, text, title=k) for k, text in NOTES.items()])


@pytest.mark.parametrize(
    ("words", "key"),
    [
        ("it's", "weather"),
        ("it’s", "weather"),
        ("ab12", "ticket"),
        ("NOT", "warning"),
        ("C++", "systems"),
        ("c#", "games"),
        ("C", "vitamin"),
        ("北京", "beijing"),
        ("ﾗｰﾒﾝ", "tokyo"),
        ("서울", "seoul"),
        ("ข้าวผัด", "thai"),
        ("किताबें", "hindi"),
        ("ПЕТЕРБУРГ", "russian"),
        ("القهوة", "arabic"),
        ("cafe", "drink"),
        ("lodz", "drink"),
        ("HAUPTSTRASSE", "street"),
        ("town", "home_town"),
        ("favorite color", "favouriteColour"),
        ("github", "GitHub"),
        ("what did I buy?", "shopping"),
        ("🎉", "mood"),
    ],
)
def test_finds_only_the_note_that_matches(notes, words, key):
    assert notes.search(words) == [key]


def test_a_whole_code_beats_its_parts(notes):
    assert notes.search("AB-12") == ["ticket", "other ticket"]


def test_a_query_is_only_ever_text(notes):
    chance = random.Random(1)
    parts = [*"\"'*():^-+{}\0\ud800%\\ ", "NEAR", " OR ", "words:", "31 June", "0000-99-99", "İ"]
    for _ in range(200):
        text = "".join(chance.choices(parts, k=chance.randrange(8)))
        assert "home_town" in notes.search(f"Leeds {text}")
        assert set(notes.search(text)) | set(notes.relevant(text, text)) <= NOTES.keys()
    assert notes.search("zebra") == notes.search("") == notes.search("Leeds", 0) == []


def test_an_empty_index_finds_nothing(database):
    empty = Index(database, list)
    assert empty.search("tea in May 2020") == empty.relevant("why tea?", "tea") == []


def test_a_long_query_is_cut_to_its_rarest_words(database, monkeypatch):
    monkeypatch.setattr(postings, "MAX_POSTINGS", 500)
    filler = " ".join(f"w{n}" for n in range(50))
    entries = [Entry(str(n), filler) for n in range(300)]
    found = Index(database, lambda: [Entry("rare", "quokka"), *entries])
    assert found.search(f"{filler} quokka " * 500)[0] == "rare"
    assert len(found.search("w1", 1000)) == 300


@pytest.mark.parametrize("when", ["on 3 March 2024", "in March", "March 3rd", "2024-03-03"])
def test_a_date_in_the_query_picks_what_was_written_then(database, when):
    days = ["2024-01-09", "2024-03-03", "2024-07-01"]
    found = Index(database, lambda: [Entry(day, "went hiking", day) for day in days])
    assert found.search(f"hiking {when}")[0] == "2024-03-03"


def test_yesterday(database):
    days = [str(date.today() - timedelta(n)) for n in (30, 1, 0)]
    found = Index(database, lambda: [Entry(day, "went hiking", day) for day in days])
    assert found.search("hiking yesterday")[0] == days[1]


def test_a_note_about_a_date_beats_notes_written_on_it(database):
    entries = [Entry(f"n{n}", f"filler {n}0", "2024-05-05") for n in range(20)]
    found = Index(database, lambda: [Entry("dentist", "dentist on 5 May", "2024-01-01"), *entries])
    assert "dentist" in found.search("dentist on 5 May", 3)


def test_changes_follow_the_callers_transaction(database, notes):
    with pytest.raises(KeyError), database.write():
        notes.remove(["home_town"])
        notes.add([Entry("new", "zebra")])
        raise KeyError
    assert notes.search("Leeds zebra") == ["home_town"]


def test_search_follows_random_changes_by_another_connection(database):
    other = Database(database.path, 1, lambda db: None)
    reader, writer, model = Index(database, list), Index(other, list), {}
    chance, words = random.Random(2), ["ant", "bee", "cat", "dog", "elk"]
    for _ in range(150):
        keys, roll = [f"k{chance.randrange(25)}" for _ in range(3)], chance.random()
        if roll < 0.03:
            writer.clear()
            model.clear()
        elif roll < 0.4:
            writer.remove(keys)
            model = {key: text for key, text in model.items() if key not in keys}
        else:
            entries = [Entry(key, " ".join(chance.sample(words, 2))) for key in keys]
            writer.add(entries)
            model |= {entry.key: entry.text for entry in entries}
        word = chance.choice(words)
        assert sorted(reader.search(word, 99)) == sorted(k for k in model if word in model[k])
    other.close()


def test_purge_leaves_no_trace(database, notes, holders):
    for text in ("xylophone", "quagga"):
        notes.add([Entry("kakapo", text)])
    notes.remove(["kakapo"])
    notes.purge()
    database.scrub()
    assert holders("ylophon") == holders("uagga") == holders("kakapo") == []
    assert notes.search("Leeds") == ["home_town"]


def test_an_index_of_another_version_is_rebuilt(database, notes, monkeypatch):
    assert Index(database, list).search("Leeds") == ["home_town"]
    monkeypatch.setattr(index, "VERSION", index.VERSION + 1)
    assert Index(database, lambda: [Entry("new", "Leeds")]).search("Leeds") == ["new"]


@pytest.mark.parametrize(
    "message", ["hi", "Thanks, that's great!", "how are you?", "👍", "Who is Plato?"]
)
def test_nothing_is_recalled_for_small_talk_or_another_subject(notes, message):
    notes.add([Entry("manners", "says hi and thanks, which is great")])
    assert notes.relevant(message, "Is Leeds nice?\nYes.") == []


def test_recall_uses_the_message_and_for_a_follow_up_the_turn_before(notes):
    assert notes.relevant("What is there to do near my home town?") == ["home_town"]
    assert notes.relevant("and how big is it?", "Is Leeds nice?\nYes.") == ["home_town"]


def test_writing_loads_nothing_heavy():
    code = """
import sys
from mechanician.notebook import Archive, Notebook
from mechanician.notepads import open_notepad
open_notepad().create_note("a", "b")
Archive().keep(Notebook()).add("hello")
print({"numpy", "onnxruntime", "huggingface_hub"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("рыба", "Ловлю рыбу"),
        ("красная", "Красный дом"),
        ("السيارات", "اشتريت سيارة"),
        ("किताब", "मुझे किताबें पसंद हैं"),
        ("γάτες", "Έχω μια γάτα"),
        ("Bücher", "Ich lese ein Buch"),
        ("Bücher", "Buch"),
        ("chevaux", "Je monte mon cheval"),
        ("comer", "Ayer comí con mi madre"),
        ("gatti", "Il mio gatto dorme"),
        ("kot", "Nie mam kota"),
        ("evler", "Bu benim evim"),
    ],
)
def test_an_inflected_word_is_found(database, words, text):
    found = Index(database, lambda: [Entry("it", text), Entry("other", "I like tea")])
    assert found.search(words) == ["it"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("I live in Los Angeles", "english"),
        ("Café crème in Łódź is what I drink with it", "english"),
        ("os.path.join(a, b)", ""),
        ("Leeds", ""),
        ("Soy vegetariano", "spanish"),
        ("Ich fahre einen Skoda", "german"),
        ("Пишу на Python", "russian"),
        ("我用 Python 写代码", "other script"),
        ("Tôi thích ăn phở bò", "other latin"),
    ],
)
def test_the_language_of_a_text(text, language):
    assert language_of(text) == language


@pytest.mark.parametrize("message", ["Vielen Dank!", "hola", "Спасибо", "好的，谢谢！"])
def test_small_talk_in_other_languages(notes, message):
    notes.add([Entry("manners", message)])
    assert notes.relevant(message) == []


def test_a_preference_is_recalled_before_a_mere_mention(database):
    texts = {"wish": "Avoids hotels near an airport", "mention": "Booked hotels"}
    found = Index(database, lambda: [Entry(*each) for each in texts.items()])
    assert found.relevant("Find hotels") == ["wish", "mention"]
