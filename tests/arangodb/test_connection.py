"""Settings, rights and outages: one clear line, and never the password."""

import logging
import os
import shutil
import ssl
import subprocess
import traceback

import arango
import pytest
from support.api_server import ApiServer
from support.arango_server import PASSWORD, ArangoServer, Collection

from mechanician.errors import InputError, MechanicianError
from mechanician.notepads import open_notepad
from mechanician_arangodb import ArangoClient, client, collection
from mechanician_arangodb.notepad_store import ArangoNotepadStore


@pytest.fixture(autouse=True)
def no_resending(monkeypatch):
    monkeypatch.setattr(collection, "RESEND_SECONDS", 0)


def failure(action):
    with pytest.raises(MechanicianError) as caught:
        action()
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def configure(**variables):
    os.environ["MECHANICIAN_STORE"] = "arangodb"
    os.environ.update({f"ARANGO_{name.upper()}": value for name, value in variables.items()})


def with_login(url, login=f"root:{PASSWORD}"):
    return url.replace("//", f"//{login}@")


def test_constructing_sends_nothing_and_reading_creates_nothing(server, machine, tmp_path):
    store = machine()
    assert server.calls == []
    assert (store.list_notes(), store.notepad_names()) == ([], [])
    assert list(server.databases) == ["_system"]
    assert not (tmp_path / "machine0").exists()


def test_the_environment_selects_the_store(server, home):
    configure(host=f" {server.url}/ , ", password=PASSWORD)
    with open_notepad("frodo") as store:
        store.create_note("home", "Bag End")
    assert "Bag End" in repr(server.databases["mechanician"]["notepads"])
    [cache] = home.rglob("*.sqlite")
    assert (cache.stat().st_mode & 0o777, cache.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("db.example:8529", "http://db.example:8529"),
        ("tcp://[::1]:8529", "http://[::1]:8529"),
        ("ssl://db.example:8530/", "https://db.example:8530"),
        ("HTTPS://sam:p@/s#s@db.example/arango/", "https://db.example/arango"),
    ],
)
def test_addresses_as_people_write_them(given, url):
    assert ArangoClient(hosts=given).hosts == [url]


@pytest.mark.parametrize(
    "host", ["", f"root:{PASSWORD}@host", f"http://root:{PASSWORD}", f"http://a:1,{PASSWORD}@host"]
)
def test_a_bad_address_is_not_repeated(host):
    configure(host=host)
    assert "Set ARANGO_HOST" in failure(open_notepad)


@pytest.mark.parametrize("timeout", ["soon", "0", "-1", "nan", "1e99"])
def test_a_bad_timeout(server, timeout):
    configure(host=server.url, timeout=timeout)
    with pytest.raises(InputError, match="ARANGO_TIMEOUT"):
        open_notepad()


def test_a_login_in_the_address_is_used_and_never_shown(server, caplog):
    caplog.set_level(logging.DEBUG)
    configure(host=with_login(server.url))
    with open_notepad() as store:
        store.create_note("home", 1)
        server.stop()
        assert f"ArangoDB at {server.url} is not answering" in failure(store.list_notes)
    assert PASSWORD not in caplog.text


def test_a_plain_client_does_not_show_a_login_either(server, machine):
    store = machine(client=arango.ArangoClient(with_login(server.url), request_timeout=0.1))
    server.inject("stall")
    assert f"ArangoDB at {server.url} is not answering" in failure(store.list_notes)


def test_a_password_in_any_script(server, machine):
    server.users["éowyn"] = ("пароль:ü", {"*": "administrate"})
    assert machine(user="éowyn", password="пароль:ü").create_note("home", "Edoras")


@pytest.mark.parametrize("fault", ["stall", "unavailable", "lost request"])
def test_an_outage_is_not_hidden_by_the_cache(server, machine, fault):
    store = machine(client=ArangoClient(server.url, request_timeout=0.25))
    store.create_note("home", 1)
    server.inject(fault)
    assert "is not answering" in failure(store.list_notes)
    assert store.get_note("home").value == 1


@pytest.mark.parametrize("host_count", [1, 3])
@pytest.mark.parametrize("first_silence", ["put", "post"])
def test_the_default_waits_on_silent_hosts_add_up_to_under_three_seconds(
    server, machine, monkeypatch, host_count, first_silence
):
    store = machine(client=ArangoClient([server.url] * host_count))
    store.create_note("home", 1)
    waits, send = [], client.requests.Session.request

    def request(session, method, *arguments, **options):
        if not waits and method != first_silence:
            return send(session, method, *arguments, **options)
        waits.append(options["timeout"])
        raise client.requests.ReadTimeout

    monkeypatch.setattr(client.requests.Session, "request", request)
    assert "is not answering" in failure(lambda: store.create_note("home", 2))
    assert 2 <= sum(waits) < 2.6


@pytest.mark.parametrize("trouble", ["down", "stall", "unavailable"])
def test_the_next_host_takes_over(server, machine, trouble):
    with ArangoServer() as first:
        if trouble == "down":
            first.stop()
        else:
            first.inject(trouble, times=100)
        store = machine(client=ArangoClient([first.url, server.url], request_timeout=0.5))
        assert store.create_note("home", 1)
        assert len(first.calls) <= 1


@pytest.mark.parametrize(("user", "password"), [("root", f"{PASSWORD}x"), ("nobody", PASSWORD)])
def test_a_wrong_login(machine, user, password):
    message = failure(machine(user=user, password=password).list_notes)
    assert f"refused the user {user!r}" in message


@pytest.mark.parametrize(
    ("right", "existing", "message"),
    [
        ("administrate", {}, None),
        ("write", {"pads"}, None),
        ("administrate", None, "may not create the database 'db'"),
        ("write", {}, "may not create the collection 'pads' in 'db'"),
        ("read", {"pads"}, "may not write to the collection 'pads' in 'db'"),
        ("none", {"pads"}, "has no access to the database 'db'"),
    ],
)
def test_a_user_with_rights_on_one_database(server, machine, right, existing, message):
    server.users["sam"] = (PASSWORD, {"db": right})
    if existing is not None:
        server.databases["db"] = {name: Collection() for name in existing}
    store = machine(user="sam")
    if message:
        assert message in failure(lambda: store.create_note("home", 1))
    else:
        assert store.create_note("home", 1)
        assert {call.database for call in server.calls} == {"db"}


def test_a_reader_needs_no_more_than_the_right_to_read(server, machine):
    machine().create_note("home", 1)
    server.users["sam"] = (PASSWORD, {"db": "read"})
    reader = machine(1, user="sam")
    assert (reader.get_note("home").value, reader.notepad_names()) == (1, ["pad"])


def test_a_database_name_stays_a_name(server):
    configure(host=server.url, password=PASSWORD, database="a/b?c")
    with open_notepad() as store:
        assert "illegal name" in failure(lambda: store.create_note("home", 1))
    assert {call.database for call in server.calls} == {"a/b?c", "_system"}


def test_a_slow_cluster_may_finish_creating_later(server, machine):
    server.inject("stalled reply", lambda call: call.path == "/_api/database")
    assert machine(client=ArangoClient(server.url, request_timeout=0.25)).create_note("home", 1)


@pytest.mark.parametrize("answer", [(200, "<html>"), (404, {"detail": "no"}), (200, ["x"])])
def test_another_kind_of_server(server, machine, answer):
    server.answer = lambda call, fault: answer
    assert "does not answer as ArangoDB does" in failure(machine().list_notes)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_is_checked(server, machine, tmp_path):
    pem = str(tmp_path / "server.pem")
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", pem]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(pem, "key.pem")
    store = machine(client=ArangoClient(with_login(server.url).replace("http", "https")))
    assert "is not trusted" in failure(store.list_notes)
    os.environ["REQUESTS_CA_BUNDLE"] = pem
    assert store.create_note("home", 1)


def test_a_password_for_this_machine_does_not_go_to_the_proxy(machine):
    with ApiServer() as proxy:
        os.environ.update(http_proxy=proxy.url, no_proxy="", NO_PROXY="")
        assert machine().create_note("home", "Bag End")
    assert not proxy.seen


def test_arguments_from_unset_variables_have_defaults_or_are_explained(server):
    with ArangoNotepadStore("pad", ArangoClient(server.url), None, None, None, PASSWORD) as store:
        store.create_note("home", "Bag End")
    assert "Bag End" in repr(server.databases["mechanician"]["notepads"])
    assert "Set ARANGO_HOST" in failure(lambda: ArangoClient(hosts=os.getenv("ARANGO_HOST")))
