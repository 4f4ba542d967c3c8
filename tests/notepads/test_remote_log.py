"""The cache over a remote log, with a list standing for the server."""

import shutil
import threading
import time
from copy import deepcopy

import pytest
from support.store_contract import StoreContract, files_holding, values

from mechanician.errors import StoreError
from mechanician.notepads import Log, NotepadStore, replica


class ListLog(Log):
    location = "a list"
    lock = threading.Lock()

    def __init__(self, server, name):
        self.server, self.name, self.reads = server, name, 0

    def read(self, start):
        self.reads += 1
        return iter(deepcopy(self.server.get(self.name, [])[start - 1 :]))

    def append(self, after, records):
        with self.lock:
            log = self.server.setdefault(self.name, [])
            if len(log) != after:
                return False
            log += deepcopy(records)
            return True

    def erase(self, blanks):
        for position, blank in blanks.items():
            self.server[self.name][position - 1] = blank

    def notepad_names(self):
        return list(self.server)

    def close(self):
        pass


class ListStore(NotepadStore):
    def __init__(self, server, name):
        self.log = ListLog(server, name)
        super().__init__(name, self.log)

    @classmethod
    def from_environment(cls, notepad_name):
        return cls({}, notepad_name)

    def sibling(self, notepad_name):
        return ListStore(self.log.server, notepad_name)


def down(*arguments):
    raise StoreError("The server is down.")


class TestRemoteLog(StoreContract):
    @pytest.fixture
    def server(self):
        return {}

    @pytest.fixture
    def new_store(self, server):
        return lambda name: ListStore(server, name)

    @pytest.fixture
    def three(self, tmp_path):
        path = tmp_path / "work" / "three.json"
        path.write_text('{"a": "zqxvalue", "b": 2, "c": 3}')
        return path

    def test_a_warm_turn_costs_one_read(self, store, other):
        store.create_note("a", 1)
        other.create_note("b", 2)
        store.log.reads = 0
        with store.reading():
            assert store.count() == len(list(store.in_view_order())) == 2
            assert store.changes_since(store.head(), 5) == store.withdraw("silent") == []
            store.recall("b")
        assert store.log.reads == 1

    def test_an_outage_is_never_answered_from_the_cache(self, store, monkeypatch):
        store.create_note("a", 1)
        monkeypatch.setattr(store.log, "read", down)
        for call in (store.list_notes, lambda: store.create_note("b", 2)):
            with pytest.raises(StoreError, match="down"):
                call()
        monkeypatch.undo()
        assert values(store) == {"a": 1}

    @pytest.mark.parametrize("written_since", [0, 1, 3])
    def test_a_restored_log_is_noticed(self, store, server, open_store, tmp_path, written_since):
        store.create_note("a", 1)
        backup = deepcopy(server)
        store.create_note("zqxname", 2)
        server.update(backup)
        for number in range(written_since):
            open_store(machine=1).create_note("b", number)
        assert set(values(store)) == ({"a", "b"} if written_since else {"a"})
        assert files_holding(tmp_path, "zqx") == []

    def test_the_cache_is_private_and_may_be_deleted_or_damaged(self, store, tmp_path):
        store.create_note("a", 1)
        [cache] = tmp_path.rglob("*.sqlite")
        assert cache.stat().st_mode & 0o077 == 0
        with store.reading():
            shutil.rmtree(cache.parent)
            assert values(store) == {"a": 1}
        cache.unlink()
        store.create_note("b", 2)
        store.close()
        cache.write_bytes(b"rubbish" * 1000)
        assert values(store) == {"a": 1, "b": 2}

    def test_half_a_batch_never_counts_but_is_forgotten(
        self, store, other, server, three, monkeypatch
    ):
        monkeypatch.setattr(replica, "BATCH_PATIENCE_SECONDS", 0.05)
        store.import_notes(three)
        closing, _lost = server["pad"].pop(), server["pad"].pop()
        assert (other.count(), other.head(), other.history()) == (0, "", [])
        other.create_note("d", 4)
        server["pad"].append(closing)
        assert values(other) == {"d": 4}
        other.forget("a")
        assert "zqx" not in str(server)

    def test_a_record_stranded_behind_a_gap_is_forgotten_too(
        self, store, server, three, monkeypatch
    ):
        store.import_notes(three)
        stranded, append = server["pad"][0] | {"id": "stray", "batch": "dead"}, store.log.append

        def fill_the_gap(after, records):
            append(after, [*records, stranded] if after == 3 else records)
            return True

        monkeypatch.setattr(replica, "BATCH_PATIENCE_SECONDS", 0)
        monkeypatch.setattr(store.log, "append", fill_the_gap)
        store.forget("a")
        assert (len(server["pad"]), "zqx" in str(server)) == (6, False)

    def test_a_writer_waits_for_a_batch_under_way(self, store, other, server, three):
        store.import_notes(three)
        closing = server["pad"].pop()
        writer = threading.Thread(target=other.create_note, args=("d", 4))
        writer.start()
        while other.log.reads < 3:
            time.sleep(0.005)
        server["pad"].append(closing)
        writer.join()
        assert [record["name"] for record in server["pad"]] == list("abcd")

    def test_a_forget_that_failed_can_be_finished_anywhere(
        self, store, other, open_store, server, monkeypatch
    ):
        store.create_note("zqxname", "zqxvalue")
        assert other.count() == 1
        monkeypatch.setattr(store.log, "erase", down)
        assert "server is down" in store.forget("zqxname")[-1].detail
        assert (other.count(), "zqx" in str(server)) == (0, True)
        open_store(machine=2).forget("zqxname")
        assert (other.count(), "zqx" in str(server)) == (0, False)

    @pytest.mark.parametrize(("change", "cause"), [({"format": 3}, "newer"), ({"x": 1}, "damaged")])
    def test_an_entry_it_cannot_read_stops_reads_and_writes(
        self, store, other, server, change, cause
    ):
        store.create_note("a", 1)
        server["pad"][0] |= change
        for call in (other.list_notes, lambda: other.create_note("b", 2)):
            with pytest.raises(StoreError, match=cause):
                call()
        assert len(server["pad"]) == 1
