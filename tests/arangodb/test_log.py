"""Exactly once, durably and in few round trips, whatever the network and other writers do."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import arango
import pytest
from support.arango_server import PASSWORD
from support.store_contract import files_holding, values

from mechanician.errors import StoreError
from mechanician.notepads import replica
from mechanician_arangodb import ArangoClient, collection
from mechanician_arangodb import log as logs
from mechanician_arangodb.collection import Collection
from mechanician_arangodb.log import ArangoLog

QUICK_FAULTS = ["lost request", "lost reply", "conflict", "unavailable"]


@pytest.fixture
def new_log(server):
    def new_log(name="pad"):
        return ArangoLog(Collection(ArangoClient(server.url), "db", "pads", "root", PASSWORD), name)

    return new_log


def records(prefix, count, **fields):
    return [{"id": f"{prefix}{number}", **fields} for number in range(count)]


def writes(call):
    return call.writes


def documents(server):
    return server.databases["db"]["pads"].documents


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("fault", [*QUICK_FAULTS, "stall", "stalled reply"])
def test_a_write_happens_once(server, machine, fault, plain):
    kind = arango.ArangoClient if plain else ArangoClient
    store = machine(client=kind(hosts=server.url, request_timeout=0.25))
    store.create_note("first", 1)
    server.inject(fault, writes)
    assert [receipt.name for receipt in store.create_note("second", 2)] == ["second"]
    assert [entry.name for entry in machine(1).history()] == ["second", "first"]


@pytest.mark.parametrize("step", range(5))
def test_setting_up_survives_a_lost_reply_at_any_step(server, machine, step):
    server.inject("lost reply", writes, skip=step)
    machine().create_note("home", "Bag End")
    assert values(machine(1)) == {"home": "Bag End"}
    assert machine(1).notepad_names() == ["pad"]


def test_an_acknowledged_write_and_erasure_survive_a_crash(server, machine):
    store = machine()
    store.create_note("kept", 1)
    store.create_note("secret", "mellon")
    store.forget("secret")
    server.stop()
    server.start()
    assert values(machine(1)) == values(store) == {"kept": 1}
    assert "mellon" not in server.contents()


def test_eight_writers_lose_and_double_nothing_through_faults_and_restarts(
    server, machine, monkeypatch
):
    monkeypatch.setattr(collection, "RESEND_SECONDS", 30)  # No run of faults is an outage here.
    chance = random.Random(6)
    server.fault = lambda call: chance.choice(QUICK_FAULTS) if chance.random() < 0.1 else None
    stores, done = [machine(number) for number in range(8)], threading.Event()

    def write(number):
        for turn in range(5):
            assert stores[number].create_note(f"{number}.{turn}", turn)

    def restart():
        for _ in range(3):
            done.wait(0.15)
            server.stop()
            server.start()

    with ThreadPoolExecutor(9) as pool:
        restarts = pool.submit(restart)
        list(pool.map(write, range(8)))
        done.set()
        restarts.result()
    server.fault = lambda call: None
    names = sorted(entry.name for entry in machine(8).history())
    assert names == [f"{number}.{turn}" for number in range(8) for turn in range(5)]
    assert all(store.history() == stores[0].history() for store in stores)


def test_the_loser_of_a_race_leaves_nothing_behind(new_log):
    assert new_log().append(0, records("won", 1))
    assert not new_log().append(0, records("lost", 3))
    assert new_log().append(1, records("next", 1))
    assert [record["id"] for record in new_log().read(1)] == ["won0", "next0"]


def test_an_import_gets_through_between_busy_writers(machine, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_REQUEST_DOCUMENTS", 10)
    (tmp_path / "many.json").write_text(json.dumps({f"n{number}": 1 for number in range(100)}))
    importer, rivals, done = machine(), [machine(1), machine(2)], threading.Event()

    def compete(rival):
        while not done.is_set():
            rival.create_note("busy", random.random())

    with ThreadPoolExecutor(2) as pool:
        competing = pool.map(compete, rivals)
        try:
            importer.import_notes(tmp_path / "many.json")
        finally:
            done.set()
        list(competing)
    assert len(values(machine(3)).keys() - {"busy"}) == 100
    assert len(importer.history("n0")) == 1


@pytest.mark.parametrize("stranded", [False, True])
def test_an_import_that_dies_half_way_never_counts_and_can_be_forgotten(
    server, machine, tmp_path, monkeypatch, stranded
):
    monkeypatch.setattr(replica, "BATCH_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(collection, "RESEND_SECONDS", 0)
    (tmp_path / "many.json").write_text(json.dumps(dict.fromkeys("abcde") | {"word": "mellon"}))
    importer, other = machine(), machine(1)
    importer.create_note("word", "friend")
    # After the read and the first record, a shard may take only part of the rest.
    faults = iter([None, None, *["shard down"] * stranded])
    server.fault = lambda call: next(faults, "lost request")
    with pytest.raises(StoreError, match="may or may not be saved"):
        importer.import_notes(tmp_path / "many.json")
    server.fault = lambda call: None
    assert ("mellon" in server.contents()) == stranded
    assert values(other) == {"word": "friend"}
    other.forget("word")
    assert "mellon" not in server.contents()
    other.create_note("after", 1)
    assert values(importer) == {"after": 1}


@pytest.mark.parametrize("step", range(4))
def test_a_forget_that_is_cut_short_counts_everywhere_or_nowhere(
    server, machine, tmp_path, monkeypatch, step
):
    monkeypatch.setattr(collection, "RESEND_SECONDS", 0)
    store, other = machine(), machine(1)
    store.create_note("word", "mellon")
    assert other.count() == 1
    faults = iter([None] * (2 + step))  # Two reads come before the first write.
    server.fault = lambda call: next(faults, "lost request")
    if step:
        assert [receipt.action for receipt in store.forget("word")] == ["forgot", "kept"]
    else:
        with pytest.raises(StoreError):
            store.forget("word")
    server.fault = lambda call: None
    left = {} if step else {"word": "mellon"}
    assert values(store) == values(other) == values(machine(2)) == left
    assert bool(files_holding(tmp_path, "mellon")) == bool(left)
    machine(3).create_note("anything", 1)
    assert ("mellon" in server.contents()) == bool(left)


def test_what_a_failed_shard_left_out_is_sent_again(server, new_log):
    log = new_log()
    log.append(0, records("first", 1))
    server.inject("shard down", writes, skip=1, times=2)
    assert log.append(1, records("batch", 9, text="mellon"))
    assert list(log.read(2)) == records("batch", 9, text="mellon")
    server.inject("shard down", writes, times=2)
    log.erase(dict(enumerate(records("batch", 9), 2)))
    assert list(log.read(2)) == records("batch", 9)


def test_a_failed_shard_is_not_taken_for_the_end_of_the_log(server, machine):
    for name in "abc":
        machine().create_note(name, 1)
    server.inject("shard down")
    with pytest.raises(StoreError, match="error 1478"):
        machine(1).list_notes()


def test_a_write_that_is_never_taken_ends(server, machine, monkeypatch):
    monkeypatch.setattr(logs, "WRITE_SECONDS", 0.1)
    server.inject("conflict", writes, times=10**6)
    with pytest.raises(StoreError, match="has not confirmed a write"):
        machine().create_note("home", 1)


def test_large_logs_go_in_batches_and_a_warm_read_is_one_small_request(server, new_log):
    log = new_log()
    log.append(0, records("first", 1))
    server.calls.clear()
    log.append(1, records("note", 2500))
    assert len(server.calls) == 4
    server.calls.clear()
    assert list(new_log().read(2)) == records("note", 2500)
    assert len(server.calls) == 5
    server.calls.clear()
    assert list(log.read(2501)) == [{"id": "note2499"}]
    assert [call.reply_bytes < 2000 for call in server.calls] == [True]


def test_large_records_go_in_smaller_batches(server, new_log, monkeypatch):
    monkeypatch.setattr(logs, "MAX_REQUEST_BYTES", 200_000)
    large = records("large", 100, text="x" * 10_000)
    assert new_log().append(0, large)
    assert list(new_log().read(1)) == large
    assert max(max(len(call.text), call.reply_bytes) for call in server.calls) < 220_000


@pytest.mark.parametrize("longer", [False, True])
def test_a_restored_database_replaces_the_cache(server, machine, tmp_path, longer):
    store = machine()
    store.create_note("old", 1)
    backup = server.backup()
    store.create_note("later", "mellon")
    server.restore(backup)
    expected = {"old": 1} | ({"a": 2, "b": 2} if longer else {})
    for name, value in expected.items():
        machine(1).create_note(name, value)
    assert values(store) == expected
    assert not files_holding(tmp_path, "mellon")


def test_a_dropped_database_starts_afresh(server, machine):
    store = machine()
    store.create_note("old", 1)

    def drop_before_the_write(call):
        if call.writes:
            del server.databases["db"]
            server.fault = lambda call: None

    server.fault = drop_before_the_write
    store.create_note("new", 2)
    assert values(store) == values(machine(1)) == {"new": 2}
    assert store.notepad_names() == ["pad"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "is missing"),
        ({"record": "edited"}, "is damaged"),
        ({"format": 2, "record": []}, "newer Mechanician"),
    ],
)
def test_a_log_that_was_tampered_with_is_refused_untouched(server, machine, change, message):
    for name in "abc":
        machine().create_note(name, 1)
    key = next(key for key in documents(server) if key.endswith("-2"))
    second = documents(server).pop(key)
    if change:
        documents(server)[key] = second | change
    before = server.contents()
    with pytest.raises(StoreError, match=message):
        machine(1).create_note("d", 1)
    assert server.contents() == before


def test_names_and_values_reach_the_server_as_data(machine):
    names = ["a%41", "aA", "a/b?c#d", "Frodo", "frodo", "中つ国", "x" * 80]
    value = {"z": 2**70, "_key": 1.0, "a": ["e\u0301", "\0", "🌋", None]}
    for name in names:
        machine(name=name).create_note(name, value)
    assert machine(1).notepad_names() == sorted(names)
    for name in names:
        assert repr(values(machine(1, name))) == repr({name: value})
