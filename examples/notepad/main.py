"""A chat with a notepad and the weather of Middle-earth. Run: python main.py [NOTEPAD]

It uses the provider whose key is set, or else a small model on this machine.
"""

import sys

from mechanician import TAGAI, shell
from mechanician.connectors import connect
from mechanician.tools.notepad import NotepadAITools, NotepadFileStore
from mechanician.tools.weather import MiddleEarthWeatherAITools

store = NotepadFileStore(
    notepad_name=sys.argv[1] if len(sys.argv) > 1 else "frodo",
    notepad_directory_name="./notepads",
)
ai = TAGAI(
    ai_connector=connect(),
    tools=[NotepadAITools(notepad_store=store), MiddleEarthWeatherAITools()],
    name="Notepad-Enabled AI",
)
shell.run(ai)
