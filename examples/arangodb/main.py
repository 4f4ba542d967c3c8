"""A chat whose notepad is in ArangoDB. Its settings come from the .env file beside it."""

import os
from pathlib import Path

from dotenv import load_dotenv

from mechanician import TAGAI, shell
from mechanician.connectors import connect
from mechanician.tools.notepad import NotepadAITools
from mechanician.tools.weather import MiddleEarthWeatherAITools
from mechanician_arangodb import ArangoClient
from mechanician_arangodb.notepad_store import ArangoNotepadStore

load_dotenv(Path(__file__).with_name(".env"))

store = ArangoNotepadStore(
    notepad_name="frodo",
    arango_client=ArangoClient(hosts=os.getenv("ARANGO_HOST", "")),
    database_name=os.getenv("ARANGO_DATABASE", "mechanician"),
    notepad_collection_name="notepads",
    db_username=os.getenv("ARANGO_USERNAME"),
    db_password=os.getenv("ARANGO_PASSWORD"),
)
ai = TAGAI(
    ai_connector=connect(),
    tools=[NotepadAITools(notepad_store=store), MiddleEarthWeatherAITools()],
    name="Notepad-Enabled AI",
)
shell.run(ai)
