"""For the scripted server: what each protocol refuses, and how it streams a step."""

import json
import re

NAME = "[A-Za-z0-9_-]{1,64}"
FINISHED = ("complete", "length", "filtered")


class Refusal(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Refusal(complaint)


def pieces(text):
    return re.findall(r"\S+\s*|\s+", text) if isinstance(text, str) else text


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def check_tools(request, tools, schema_key):
    require(request["model"] and request["stream"], "a model and a stream are expected")
    require(request.get("tools") != [], "tools is empty")
    require(tools or "tool_choice" not in request, "tool_choice without tools")
    require(len({tool["name"] for tool in tools}) == len(tools), "two tools have one name")
    for tool in tools:
        schema = tool[schema_key]
        require(re.fullmatch(NAME, tool["name"]), f"illegal tool name {tool['name']!r}")
        require(schema.get("type") == "object", "a schema's root must be an object")
        require(not {"oneOf", "anyOf", "allOf", "not", "enum"} & set(schema), "root combinator")
        for inner in schema["properties"].values():
            require(inner.get("type") != "array" or "items" in inner, "array without items")


class Calls:
    """Every call has a legal name, an id of its own, and a result before the chat goes on."""

    def __init__(self, id_pattern):
        self.id_pattern, self.seen, self.open = id_pattern, set(), set()

    def made(self, call_id, name):
        require(re.fullmatch(self.id_pattern, call_id), f"illegal call id {call_id!r}")
        require(re.fullmatch(NAME, name), f"illegal tool name {name!r}")
        require(call_id not in self.seen, f"call id {call_id!r} is used twice")
        self.seen.add(call_id)
        self.open.add(call_id)

    def answered(self, call_id):
        require(call_id in self.open, f"result for {call_id!r} follows no such call")
        self.open.remove(call_id)

    def settled(self):
        require(not self.open, f"calls without a result: {self.open}")


class ChatCompletions:
    def check(self, request):
        check_tools(request, [tool["function"] for tool in request.get("tools", ())], "parameters")
        calls = Calls(".{1,40}")
        for message in request["messages"]:
            require(message["content"] or message.get("tool_calls"), "empty content")
            if message["role"] == "tool":
                calls.answered(message["tool_call_id"])
                continue
            calls.settled()
            for call in message.get("tool_calls", ()):
                calls.made(call["id"], call["function"]["name"])
                require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments")
        calls.settled()
        require(request.last["role"] in ("user", "tool"), "nothing to answer")

    def events(self, step):
        def chunk(delta, reason=None, **more):
            choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
            head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1}
            return head | {"model": "test-model", "choices": choices} | more

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"reasoning_content": piece}) for piece in pieces(step.reasoning))
        yield from (chunk({"content": piece}) for piece in pieces(step.text))
        for index, call in enumerate(step.calls):
            start, rest = halves(call.arguments)
            function = {"name": call.name, "arguments": start}
            opening = {"index": index, "id": call.id, "type": "function", "function": function}
            yield chunk({"tool_calls": [opening]})
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
        if step.ending == "overloaded":
            yield {"error": {"code": 503, "message": "Overloaded"}}
        if step.ending in FINISHED:
            reasons = ("tool_calls" if step.calls else "stop", "length", "content_filter")
            yield chunk({}, reasons[FINISHED.index(step.ending)])
            read, written, cached = step.usage
            usage = {"prompt_tokens": read, "completion_tokens": written}
            usage["total_tokens"] = read + written
            usage["prompt_tokens_details"] = {"cached_tokens": cached}
            yield chunk({}, choices=[], usage=usage)
            yield b"data: [DONE]\n\n"


class Responses:
    def check(self, request):
        check_tools(request, request.get("tools", ()), "parameters")
        calls = Calls(NAME)
        for item in request["input"]:
            kind = item.get("type", "message")
            if kind == "function_call":
                calls.made(item["call_id"], item["name"])
            elif kind == "function_call_output":
                calls.answered(item["call_id"])
            elif kind == "reasoning":
                require(item.get("encrypted_content"), "items are not stored when store is false")
            else:
                require(item["content"], "empty content")
                if item["role"] == "user":
                    calls.settled()
        calls.settled()

    def events(self, step):
        def done(**item):
            return {"type": "response.output_item.done", "item": item}

        yield {"type": "response.created", "response": {"status": "in_progress", "error": None}}
        for piece in pieces(step.reasoning):
            yield {"type": "response.reasoning_summary_text.delta", "delta": piece}
        if step.reasoning:
            yield done(type="reasoning", id="rs_1", summary=[], encrypted_content=step.reasoning)
        for piece in pieces(step.text):
            yield {"type": "response.output_text.delta", "delta": piece}
        if step.text:
            content = [{"type": "output_text", "text": "".join(step.text), "annotations": []}]
            yield done(type="message", id="msg_1", role="assistant", content=content)
        for call in step.calls:
            yield {"type": "response.function_call_arguments.delta", "delta": call.arguments}
            yield done(
                type="function_call", call_id=call.id, name=call.name, arguments=call.arguments
            )
        if step.ending == "overloaded":
            error = {"code": "server_error", "message": "Overloaded"}
            yield {"type": "response.failed", "response": {"status": "failed", "error": error}}
        if step.ending in FINISHED:
            status = "completed" if step.ending == "complete" else "incomplete"
            reason = {"length": "max_output_tokens", "filtered": "content_filter"}.get(step.ending)
            read, written, cached = step.usage
            usage = {"input_tokens": read, "output_tokens": written}
            usage["input_tokens_details"] = {"cached_tokens": cached}
            response = {"status": status, "incomplete_details": reason and {"reason": reason}}
            yield {"type": f"response.{status}", "response": response | {"usage": usage}}


class Messages:
    def check(self, request):
        check_tools(request, request.get("tools", ()), "input_schema")
        require(request["max_tokens"] > 0 and "temperature" not in request, "parameters")
        for tool in request.get("tools", ()):
            for name in tool["input_schema"]["properties"]:
                require(re.fullmatch("[a-zA-Z0-9_.-]{1,64}", name), f"property name {name!r}")
        calls = Calls("[A-Za-z0-9_-]+")
        for message in request["messages"]:
            require(message["content"], "empty content")
            for block in message["content"]:
                self.check_block(block, message["role"], calls)
            if message["role"] == "user":
                calls.settled()
        require(request["messages"][0]["role"] == request.last["role"] == "user", "roles")

    def check_block(self, block, role, calls):
        if block["type"] == "tool_use":
            calls.made(block["id"], block["name"])
            require(isinstance(block["input"], dict), "input must be an object")
        elif block["type"] == "tool_result":
            calls.answered(block["tool_use_id"])
            require(block["content"], "empty result")
        elif block["type"] == "thinking":
            require(block["signature"] == f"signed {block['thinking']}", "invalid signature")
        elif block["type"] == "text":
            require(block["text"].strip(), "blank text block")
            if role == "user":
                calls.settled()

    def events(self, step):
        read, written, cached = step.usage
        usage = {"input_tokens": read - cached, "cache_read_input_tokens": cached}
        yield {"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}}
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(self.blocks(step)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        if step.ending == "overloaded":
            yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        if step.ending in FINISHED:
            reasons = ("tool_use" if step.calls else "end_turn", "max_tokens", "refusal")
            delta = {"stop_reason": reasons[FINISHED.index(step.ending)]}
            yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": written}}
            yield {"type": "message_stop"}

    def blocks(self, step):
        if step.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(step.reasoning)]
            deltas.append({"type": "signature_delta", "signature": f"signed {step.reasoning}"})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if step.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(step.text)]
            yield {"type": "text", "text": ""}, deltas
        for call in step.calls:
            deltas = [
                {"type": "input_json_delta", "partial_json": h} for h in halves(call.arguments)
            ]
            yield {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas


PROTOCOLS = {"completions": ChatCompletions(), "responses": Responses(), "messages": Messages()}
