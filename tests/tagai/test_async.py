"""The async API, cancelling, and several users of one process."""

import asyncio
import gc
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

import pytest
from support.model_server import Failure, Step

from mechanician import TAGAI, tool
from mechanician.connectors import ScriptedConnector, connect, tool_call
from mechanician.errors import IncompleteAnswerError, InputError
from mechanician.events import Finished, TextDelta, Waiting
from mechanician.notebook import Archive, Status
from mechanician.notepads import open_notepad
from mechanician.tools.notepad import NotepadAITools

NEVER = 30  # seconds; a wait that has to be cut short, not a limit on speed


def risky():
    @tool(confirm=True)
    def launch() -> str:
        """Launch."""
        return "Launched."

    return launch


def last_result(ai):
    return ai.notebook.cells[-1].current.results[-1].content


def test_async_gives_what_sync_does():
    async def main():
        ai = TAGAI(ScriptedConnector(["One two.", "Three."]))
        events = [event async for event in ai.astream("Hi")]
        return events, await ai.asubmit_prompt("More")

    events, text = asyncio.run(main())
    assert events[1:] == list(TAGAI(ScriptedConnector(["One two."])).stream("Hi"))[1:]
    assert text == "Three."


@pytest.mark.parametrize("stop", ["cancel", "close"])
@pytest.mark.parametrize("spec", ["openai:test-model", "anthropic:test-model"])
def test_stopping_a_silent_model_keeps_what_arrived(model, spec, stop):
    model.add(Step("Once upon", ending="stall"))
    ai = TAGAI(connect(spec))
    archive = Archive()
    archive.keep(ai.notebook)
    for event in ai.stream("A story"):
        if event == TextDelta("upon") or event == TextDelta(" upon"):
            threading.Timer(0.05, getattr(ai, stop)).start()
    assert (event.status, event.text) == ("incomplete", "Once upon")
    assert model.hung_up.wait(NEVER) and len(model.requests) == 1
    saved = archive.load(ai.notebook.id).cell(1).current
    assert (saved.answer, saved.status) == ("Once upon", Status.INTERRUPTED)
    assert ai.submit_prompt("Go on") == "Fine."


def test_a_model_that_sends_no_headers_is_hung_up_on():
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        os.environ["OPENAI_API_KEY"] = "sk-test"
        ai = TAGAI(connect("openai:test-model"))
        answer = pool.submit(ai.submit_prompt, "Hello")
        with listener.accept()[0] as connection:
            connection.settimeout(NEVER)
            assert connection.recv(4) == b"POST"
            ai.cancel()
            while connection.recv(65536):
                pass
        assert isinstance(answer.exception(NEVER), IncompleteAnswerError)


def test_cancelling_ends_a_wait_for_a_rate_limit(model):
    model.add(Failure(429, headers={"retry-after": NEVER}))
    ai = TAGAI(connect())
    for event in ai.stream("Hi"):
        if isinstance(event, Waiting):
            ai.cancel()
    assert event.reason == "it was cancelled" and len(model.requests) == 1


def test_a_cancelled_caller_cancels_its_turn(model):
    model.add(Step("Once upon", ending="stall"))
    ai = TAGAI(connect())

    async def main():
        arrived = asyncio.Event()

        async def read():
            async for event in ai.astream("A story"):
                if isinstance(event, TextDelta):
                    arrived.set()

        task = asyncio.create_task(read())
        await arrived.wait()
        task.cancel()
        await asyncio.wait([task])
        return await ai.asubmit_prompt("Go on")

    assert asyncio.run(main()) == "Fine." and model.hung_up.wait(NEVER)
    assert ai.notebook.cell(1).current.answer.startswith("Once")


def test_an_async_tool_runs_on_the_callers_loop_with_its_context():
    user = ContextVar("user")

    async def main():
        loop = asyncio.get_running_loop()

        async def whoami() -> str:
            """Who is asking."""
            return f"{user.get()} {asyncio.get_running_loop() is loop}"

        user.set("frodo")
        ai = TAGAI(ScriptedConnector([tool_call("whoami"), "Done."]), whoami)
        await ai.asubmit_prompt("Who am I?")
        return last_result(ai)

    assert asyncio.run(main()) == "frodo True"


def test_waiting_for_approval_uses_up_no_thread_of_the_callers():
    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        all_waiting = asyncio.Barrier(10)

        async def approve(call, reason):
            await all_waiting.wait()
            return await asyncio.to_thread(str, "once")

        script = [tool_call("launch"), "Done."]
        ais = [TAGAI(ScriptedConnector(script), risky(), approve=approve) for _ in range(10)]
        await asyncio.wait_for(asyncio.gather(*(ai.asubmit_prompt("Go") for ai in ais)), NEVER)
        return set(map(last_result, ais))

    assert asyncio.run(main()) == {"Launched."}


def test_an_approver_that_returns_true_is_an_error():
    ai = TAGAI(ScriptedConnector([tool_call("launch")]), risky(), approve=lambda *_: True)
    with pytest.raises(InputError, match="returned True"):
        ai.submit_prompt("Go")


def test_two_threads_on_one_ai_queue():
    ai = TAGAI(ScriptedConnector([lambda request: f"{len(request.messages)}"] * 8))
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(ai.submit_prompt, "abcdefgh")
    assert sorted(map(int, answers)) == [1, 3, 5, 7, 9, 11, 13, 15]


def test_closing_one_ai_leaves_a_shared_connector_to_the_other(model):
    model.add(Step("one two three four", delay=0.02))
    connector = connect()
    first, second = TAGAI(connector), TAGAI(connector)
    for event in second.stream("Count"):
        if isinstance(event, TextDelta):
            first.close()
    assert isinstance(event, Finished) and event.text == "one two three four"


def test_the_library_changes_nothing_in_its_process(model):
    Path(".env").write_text("MECHANICIAN_X=1")
    before = dict(os.environ), gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
    with TAGAI(connect()) as ai:
        ai.submit_prompt("Hello")
    assert before == (dict(os.environ), gc.isenabled(), gc.get_threshold(), gc.get_freeze_count())


def test_waiting_messages_keep_their_order():
    ai, go = TAGAI(ScriptedConnector()), threading.Event()
    ai.ai_connector.steps = [lambda request: go.wait(NEVER) and "Ok."] * 5
    with ThreadPoolExecutor(5) as pool:
        for number in range(5):
            pool.submit(ai.submit_prompt, str(number))
            while not ai.notebook.cells or len(ai.turns._waiting) < number:
                time.sleep(0.001)
        go.set()
    assert [cell.current.text for cell in ai.notebook.cells] == list("01234")


def test_no_way_of_asking_twice_hangs():
    def again() -> str:
        """Ask again."""
        return ai.submit_prompt("Inner")

    ai = TAGAI(ScriptedConnector([tool_call("again"), "Done.", "Next."]), again)
    ai.submit_prompt("Outer")
    assert "another TAGAI" in last_result(ai)
    half_read = ai.stream("Left")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(next, half_read)
        assert "still being read" in str(pool.submit(ai.submit_prompt, "Second").exception())
    assert ai.submit_prompt("After its thread has ended") == "Next."


def test_a_note_that_is_written_after_a_cancel_is_taken_back():
    class Slow(NotepadAITools):
        def create_note(self, name, value):
            ai.cancel()
            go.wait(NEVER)
            super().create_note(name, value)
            done.set()

    go, done, store = threading.Event(), threading.Event(), open_notepad()
    ai = TAGAI(ScriptedConnector([tool_call("create_note", name="a", value=1)]), Slow(store))
    list(ai.stream("Note it"))
    go.set()
    assert done.wait(NEVER) and store.list_notes() == []
