"""A strict stand-in for ArangoDB 3.12: the few endpoints the store uses, and faults on demand.

Anything else is answered with 501 and listed in `rejected`. tests/arangodb/test_stand_in.py holds
it to the real server's recorded answers. Those do not cover authentication, the errors 1207,
1210 and 1228, replacing in bulk or a cluster, which follow the server's documentation
and source.
"""

import base64
import copy
import itertools
import json
import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PASSWORD = "speak-friend-9c1"
KEY = re.compile(r"[A-Za-z0-9_\-.@()+,=;$!*'%:]{1,254}")
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
RIGHTS = ("none", "read", "write", "administrate")
FAULTS = {
    "lost request": "the connection closes before the request is carried out",
    "lost reply": "the connection closes after the request is carried out",
    "stall": "the request is neither carried out nor answered",
    "stalled reply": "the request is carried out but never answered",
    "conflict": "error 1200, as when another write holds the key's lock",
    "unavailable": "503, as during start-up",
    "shard down": "every second document of a request fails, and the rest succeed",
}


class Refusal(Exception):
    def __init__(self, status, number, message, **details):
        self.status = status
        self.inline = {"error": True, "errorNum": number, "errorMessage": message}
        self.body = {**self.inline, "code": status, **details}


ABSENT = Refusal(404, 1202, "document not found")
SHARD_DOWN = Refusal(503, 1478, "a cluster backend could not be reached")


class Unknown(Exception):
    """A request that the stand-in cannot vouch for."""


@dataclass
class Call:
    method: str
    database: str
    path: str
    options: dict
    headers: dict
    text: bytes
    user: str | None = None
    reply_bytes: int = 0

    @property
    def writes(self):
        return "onlyget" not in self.options

    def json(self, kind, fields=None):
        try:
            body = json.loads(self.text.decode(), parse_constant=int)
            json.dumps(body, ensure_ascii=False).encode()
        except ValueError as error:
            raise Refusal(400, 600, "VPackError error") from error
        if not isinstance(body, kind) or (fields and set(body) - set(fields)):
            raise Unknown
        return body


@dataclass
class Collection:
    documents: dict = field(default_factory=dict)
    synced: dict = field(default_factory=dict)  # what survives a restart
    always_sync: bool = False

    def store(self, document, sync):
        # Like the server: no promise of key order, and a double for what overflows 64 bits.
        text = json.dumps(document, sort_keys=True)
        document = json.loads(text, parse_int=lambda n: int(n) if len(n) < 19 else float(n))
        self.documents[document["_key"]] = document
        if sync:
            self.synced[document["_key"]] = document


class ArangoServer:
    """Use it in a `with` block. `users` maps a name to its password and rights by database."""

    def __init__(self):
        self.databases = {"_system": {}}
        self.users = {"root": (PASSWORD, {"*": "administrate"})}
        self.calls, self.rejected = [], []
        self.fault = lambda call: None  # names one of FAULTS, or None
        self.tls = None  # an SSLContext
        self.lock = threading.RLock()
        self.connections = set()
        self._numbers = itertools.count(1)
        self._http = None
        self._port = 0
        self._reserve_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        self._socket.close()
        assert not self.rejected, self.rejected

    def start(self):
        self._socket.listen(64)
        self._http = ThreadingHTTPServer(("", 0), _Handler, bind_and_activate=False)
        self._http.socket.close()
        self._http.socket, self._http.arango = self._socket, self
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self):
        """Crash: connections break, new ones are refused, and unsynced writes are gone."""
        if self._http is None:
            return
        self._http.shutdown()
        self._http = None
        self._socket.close()
        self._reserve_port()
        with self.lock:
            for connection in list(self.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            for database in self.databases.values():
                for collection in database.values():
                    collection.documents = dict(collection.synced)

    def inject(self, fault, when=lambda call: True, times=1, skip=0):
        """Let `skip` matching requests through, then fail the next `times`."""
        plan = itertools.chain([None] * skip, itertools.repeat(fault, times))
        self.fault = lambda call: next(plan, None) if when(call) else None

    def backup(self):
        with self.lock:
            return copy.deepcopy(self.databases)

    def restore(self, backup):
        with self.lock:
            self.databases = copy.deepcopy(backup)

    def contents(self):
        """Everything stored, as text to search."""
        return repr(self.backup())

    def answer(self, call, fault):
        try:
            if fault == "unavailable":
                raise Refusal(503, 503, "service unavailable due to startup")
            self._admit(call)
            return self._route(call, fault)
        except Refusal as refusal:
            return refusal.status, refusal.body
        except Unknown:
            self.rejected.append(call)
            return 501, Refusal(501, 9, "not implemented by the stand-in").body

    def _reserve_port(self):
        # Bound but not listening, so the port refuses connections and stays ours.
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", self._port))
        self._port = self._socket.getsockname()[1]

    def _admit(self, call):
        for user, (password, _) in self.users.items():
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            if call.headers.get("authorization") == f"Basic {token}":
                call.user = user
        # The server does not tell a stranger whether a database exists.
        if call.user is None or not self._may(call, "read"):
            raise Refusal(401, 11, "not authorized to execute this request")
        if call.database not in self.databases:
            raise Refusal(404, 1228, "database not found")

    def _may(self, call, right):
        rights = self.users[call.user][1]
        held = rights.get(call.database, rights.get("*", "none"))
        return RIGHTS.index(held) >= RIGHTS.index(right)

    def _route(self, call, fault):
        documents = "/_api/document/([^/]+)"
        insert, replace = (partial(self._write, each, fault) for each in (_insert, _replace))
        routes = (
            ("POST /_api/database", self._create_database, "administrate", []),
            ("DELETE /_api/database/([^/]+)", self._drop_database, "administrate", []),
            ("POST /_api/collection", self._create_collection, "administrate", []),
            (f"POST {documents}", insert, "write", ["waitForSync"]),
            (f"PUT {documents}", replace, "write", ["waitForSync"]),
            (f"PUT {documents}", partial(self._read, fault), "read", ["onlyget"]),
        )
        for pattern, action, right, options in routes:
            match = re.fullmatch(pattern, f"{call.method} {call.path}")
            if match and all(k in options and v == "true" for k, v in call.options.items()):
                if not self._may(call, right):
                    raise Refusal(403, 11, "forbidden")
                return action(call, *map(unquote, match.groups()))
        raise Unknown

    def _create_database(self, call):
        name = call.json(dict, ["name"])["name"]
        if call.database != "_system":
            raise Refusal(403, 1230, "operation only allowed in system database")
        if not NAME.fullmatch(name):
            raise Refusal(400, 1208, "illegal name: database name invalid")
        if name in self.databases:
            raise Refusal(409, 1207, "duplicate database name")
        self.databases[name] = {}
        self.users[call.user][1][name] = "administrate"
        return 201, {"error": False, "code": 201, "result": True}

    def _drop_database(self, call, name):
        if self.databases.pop(name, None) is None:
            raise Refusal(404, 1228, "database not found")
        return 200, {"error": False, "code": 200, "result": True}

    def _create_collection(self, call):
        name = call.json(dict, ["name"])["name"]
        if not NAME.fullmatch(name):
            raise Refusal(400, 1208, "illegal name: collection name invalid")
        if name in self.databases[call.database]:
            raise Refusal(409, 1207, "duplicate name")
        self.databases[call.database][name] = Collection()
        return 200, {"error": False, "code": 200, "name": name, "type": 2, "waitForSync": False}

    def _collection(self, call, name):
        if name not in self.databases[call.database]:
            raise Refusal(404, 1203, f"collection or view not found: {name}")
        return self.databases[call.database][name]

    def _read(self, fault, call, name):
        documents = self._collection(call, name).documents
        keys = [key["_key"] if isinstance(key, dict) else key for key in call.json(list)]
        return 200, [
            SHARD_DOWN.inline if _on_lost_shard(fault, at) else documents.get(key, ABSENT.inline)
            for at, key in enumerate(keys)
        ]

    def _write(self, check, fault, call, name):
        body, collection = call.json(dict | list), self._collection(call, name)
        sync = collection.always_sync or "waitForSync" in call.options
        results = []
        for at, document in enumerate(body if isinstance(body, list) else [body]):
            try:
                if fault == "conflict":
                    raise Refusal(409, 1200, "write-write conflict")
                if _on_lost_shard(fault, at):
                    raise SHARD_DOWN
                key = document.get("_key", str(next(self._numbers)))
                if not isinstance(key, str) or not KEY.fullmatch(key):
                    raise Refusal(400, 1221, "illegal document key")
                handle = {"_id": f"{name}/{key}", "_key": key, "_rev": f"_r{next(self._numbers)}"}
                results.append(handle | check(collection.documents.get(key)))
                collection.store(document | handle, sync)
            except Refusal as refusal:
                if document is body:
                    raise
                results.append(refusal.inline)
        return 201 if sync else 202, results if isinstance(body, list) else results[0]


def _insert(old):
    if old:
        raise Refusal(409, 1210, f"unique constraint violated; conflicting key: {old['_key']}")
    return {}


def _replace(old):
    if not old:
        raise ABSENT
    return {"_oldRev": old["_rev"]}


def _on_lost_shard(fault, index):
    return fault == "shard down" and index % 2 == 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        if tls := self.server.arango.tls:
            self.request = tls.wrap_socket(self.request, True, do_handshake_on_connect=False)
        super().setup()

    def handle(self):
        self.server.arango.connections.add(self.connection)
        with suppress(OSError):
            super().handle()
        self.server.arango.connections.discard(self.connection)

    def _serve(self):
        arango, call = self.server.arango, self._call()
        with arango.lock:
            arango.calls.append(call)
            fault = arango.fault(call)
            assert fault is None or fault in FAULTS, fault
            if fault not in ("lost request", "stall"):
                status, body = arango.answer(call, fault)
        if fault in ("stall", "stalled reply"):
            self.rfile.read(1)  # Until the client gives up.
        if fault in ("lost request", "lost reply", "stall", "stalled reply"):
            self.close_connection = True
            return
        reply = json.dumps(body, ensure_ascii=False).encode()
        call.reply_bytes = len(reply)
        self.send_response(status)
        self.send_header("content-type", "application/json; charset=utf-8")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _call(self):
        url = urlsplit(self.path)
        database, path = re.fullmatch(r"(?:/_db/([^/]+))?(.*)", url.path).groups("_system")
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        if len(text := self.rfile.read(size)) < size:
            raise ConnectionResetError
        return Call(
            self.command, unquote(database), path, dict(parse_qsl(url.query)), headers, text
        )

    def log_message(self, *arguments):
        pass
