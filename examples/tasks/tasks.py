"""A task list that lasts across chats, in a notepad of its own.

mechanician --tools examples/tasks/tasks.py
mechanician notes list -n tasks
"""

from datetime import date

from mechanician import TAGAI, shell
from mechanician.notepads import Source, open_notepad
from mechanician.tools import AITools, ToolError, current_caller, tool


class TaskAITools(AITools):
    ai_instructions = (
        "Keep the user's tasks with add_task, finish_task and list_tasks, not in notes. "
        "Work out due dates from today's date."
    )

    def __init__(self):
        self.store = open_notepad("tasks")

    @tool(
        examples={
            "Add oiling the gate to my tasks": {"title": "oil the gate"},
            "I need to pay the rent by 1 March 2027": {
                "title": "pay the rent",
                "due": "2027-03-01",
            },
        }
    )
    def add_task(self, title: str, due: date | None = None) -> str:
        """Add a task, or change the day that it is due.

        Args:
            title: A few words, such as "buy milk".
            due: Only if the user gave a day.
        """
        self._save(title, {"due": due and due.isoformat(), "done": False})
        return f"Added: {title}"

    @tool(examples={"I have oiled the gate, tick it off": {"title": "oil the gate"}})
    def finish_task(self, title: str) -> str:
        """Tick a task off.

        Args:
            title: The task's title, as list_tasks gives it.
        """
        tasks = self._open_tasks()
        if title not in tasks:
            raise ToolError(f"No open task is called {title!r}. Open: {', '.join(tasks) or 'none'}")
        self._save(title, tasks[title] | {"done": True})
        return f"Finished: {title}"

    @tool(read_only=True, examples={"What is on my task list?": {}})
    def list_tasks(self) -> str:
        """List the open tasks, soonest first."""
        days = {title: task.get("due") for title, task in self._open_tasks().items()}
        titles = sorted(days, key=lambda title: str(days[title] or date.max))
        lines = (f"{title} (due {days[title]})" if days[title] else title for title in titles)
        return "\n".join(lines) or "There are no open tasks."

    # With these two, and the source in `_save`, /undo and /again take tasks back too.
    def on_withdraw(self, alternate_id, record):
        return self.store.withdraw(alternate_id)

    def on_restore(self, alternate_id, record):
        return self.store.restore(alternate_id)

    def close_tools(self):
        self.store.close()

    def _open_tasks(self):
        # A note written by hand, with `notes set`, counts as a task with no date.
        notes = self.store.list_notes()
        tasks = {note.name: note.value if isinstance(note.value, dict) else {} for note in notes}
        return {title: task for title, task in tasks.items() if not task.get("done")}

    def _save(self, title, task):
        caller = current_caller()
        source = Source("model", caller.chat_id, caller.alternate_id, caller.read_outside)
        caller.receipts += self.store.create_note(title, task, source)


if __name__ == "__main__":
    shell.run(TAGAI(tools=TaskAITools(), name="Tasks"))
