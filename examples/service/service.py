"""A chat service with a notepad for each user, streaming and approval.

    pip install fastapi uvicorn
    uvicorn service:app
    curl -N localhost:8000/messages -H 'User: frodo' --json '{"text": "I live in Bree"}'

It trusts the User header. Put your own sign-in in place of `signed_in`.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Annotated, Literal

from fastapi import Body, Depends, FastAPI, Header, HTTPException
from fastapi.responses import StreamingResponse

from mechanician import TAGAI
from mechanician.connectors import connect
from mechanician.errors import MechanicianError
from mechanician.events import Finished, Receipt, TextDelta
from mechanician.messages import ToolCall
from mechanician.notebook import Archive
from mechanician.notepads import open_notepad
from mechanician.tools.notepad import NotepadAITools

Decision = Literal["once", "always", "no"]

model = connect()  # One connector, and so one pool of connections, serves everyone.
archive = Archive()


class Chat:
    def __init__(self, user: str) -> None:
        notes = NotepadAITools(open_notepad(f"user-{user}"))
        self.ai = TAGAI(model, notes, approve=self.approve)
        archive.keep(self.ai.notebook)
        self.is_free = asyncio.Lock()
        self.lines: asyncio.Queue = asyncio.Queue()  # of the answer under way
        self.decision: asyncio.Future | None = None

    async def approve(self, call: ToolCall, reason: str) -> Decision:
        self.decision = asyncio.get_running_loop().create_future()
        self.lines.put_nowait({"approve": call.name, "arguments": call.arguments, "why": reason})
        return await self.decision

    async def answer(self, text: str) -> AsyncIterator[str]:
        async with self.is_free:
            self.lines = asyncio.Queue()
            turn = asyncio.create_task(self._run(text, self.lines))
            try:
                while line := await self.lines.get():
                    yield json.dumps(line) + "\n"
            finally:
                turn.cancel()  # If the client has gone, this stops the model's request too.

    async def _run(self, text: str, lines: asyncio.Queue) -> None:
        try:
            async with aclosing(self.ai.astream(text)) as events:
                async for event in events:
                    match event:
                        case TextDelta():
                            lines.put_nowait({"text": event.text})
                        case Receipt():
                            lines.put_nowait({"receipt": str(event)})
                        case Finished():
                            lines.put_nowait({"status": event.status})
        except MechanicianError as error:
            lines.put_nowait({"error": str(error)})
        finally:
            lines.put_nowait(None)


chats: dict[str, Chat] = {}


async def signed_in(user: Annotated[str, Header(pattern=r"^\w{1,40}$")]) -> Chat:
    if user not in chats:
        chats[user] = Chat(user)
    return chats[user]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    for chat in chats.values():
        chat.ai.close()
    archive.close()


app = FastAPI(lifespan=lifespan)
UsersChat = Annotated[Chat, Depends(signed_in)]


@app.post("/messages")
async def send(chat: UsersChat, text: Annotated[str, Body(embed=True)]) -> StreamingResponse:
    return StreamingResponse(chat.answer(text), media_type="application/x-ndjson")


@app.post("/approval")
async def decide(chat: UsersChat, decision: Annotated[Decision, Body(embed=True)]) -> None:
    if not chat.decision or chat.decision.done():
        raise HTTPException(409, "No call is waiting for approval.")
    chat.decision.set_result(decision)
