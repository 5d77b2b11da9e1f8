"""A fake Slack: the Web API, file hosting and Socket Mode."""

import itertools
import math
import time
from decimal import Decimal
from functools import partial
from typing import ClassVar
from urllib.parse import quote

from aiohttp import WSMsgType, web

from tests.fakes.platform import (
    FakePlatform,
    Refusal,
    Upload,
    hand_over,
    is_false,
    is_true,
    json_response,
    read_params,
    require,
    upload_by_name,
)
from tests.fakes.slack_content import (
    checked_blocks,
    checked_content,
    escape,
    markdown_content,
    mrkdwn_content,
    streamed_text,
)

BOT_TOKEN = "xoxb-fake-bot-token"
APP_TOKEN = "xapp-fake-app-token"
TEAM, APP, BOT_USER = "T00000001", "A00000001", "UFERRYBOT"
BOT = {"user": BOT_USER, "bot_id": "BFERRYBOT", "app_id": APP}
OTHER_BOT = {"user": "UOTHERBOT", "bot_id": "BOTHERBOT", "app_id": "A00000002"}
JSON_FIELDS = ("blocks", "chunks", "files", "metadata")
STREAM_BYTES = 11_000


def page(key, items, params):
    start = int(params.get("cursor") or 0)
    end = start + min(int(params.get("limit") or 100), 999)
    more = end < len(items)
    return {key: items[start:end], "has_more": more, "response_metadata": {"next_cursor": str(end) * more}}


def within(messages, params):
    """The messages between `oldest` and `latest`, with metadata only for a caller who asked for it."""
    oldest, latest = Decimal(params.get("oldest") or 0), Decimal(params.get("latest") or "inf")
    edges = (oldest, latest) if is_true(params.get("inclusive")) else ()
    hidden = None if is_true(params.get("include_all_metadata")) else "metadata"
    return [
        {key: value for key, value in message.items() if key != hidden}
        for message in messages
        if oldest < Decimal(message["ts"]) < latest or Decimal(message["ts"]) in edges
    ]


def checked_metadata(params):
    if not (metadata := params.get("metadata")):
        return {}
    is_valid = metadata.get("event_type") and isinstance(metadata.get("event_payload"), dict)
    require(is_valid, "invalid_metadata_format")
    return {"metadata": metadata}


class FakeSlack(FakePlatform):
    """A message's id is its `ts`, and a thread's id is the `ts` of its root."""

    name = "slack"
    _injected: ClassVar = {"bad_request": Refusal("invalid_blocks"), "forbidden": Refusal("not_in_channel")}

    def __init__(self, limits=False):
        super().__init__(limits)
        self.retries = True
        self._serial = itertools.count(1)
        self._clock = 0
        self._sockets = []
        self._tickets, self._reactions = set(), set()
        self._envelopes, self._events, self._files, self._slots = {}, {}, {}, {}
        self._methods = {
            "auth.test": (lambda _: {"team_id": TEAM, "user_id": BOT_USER, **BOT, "user": "ferry"}, None),
            "apps.connections.open": (self._open_connection, "receive"),
            "chat.postMessage": (self._post, "send"),
            "chat.update": (self._update, "edit"),
            "chat.delete": (self._delete, None),
            "chat.startStream": (self._start_stream, "send"),
            "chat.appendStream": (self._append_stream, "edit"),
            "chat.stopStream": (self._stop_stream, "edit"),
            "assistant.threads.setStatus": (self._set_status, None),
            "reactions.add": (self._add_reaction, None),
            "reactions.remove": (self._remove_reaction, None),
            "conversations.history": (self._history, "history"),
            "conversations.replies": (self._thread_history, "history"),
            "conversations.open": (self._open_dm, None),
            "users.conversations": (self._conversations, None),
            "users.info": (self._user_info, None),
            "files.getUploadURLExternal": (self._reserve_upload, None),
            "files.completeUploadExternal": (self._complete_upload, "send"),
        }

    @property
    def settings(self):
        return {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "api_url": f"{self.url}/api/"}

    @property
    def connected(self):
        return bool(self._sockets)

    @property
    def unacknowledged(self):
        return len(self._envelopes)

    async def say(
        self,
        text,
        user=1,
        chat=None,
        thread=None,
        mention=False,
        reply_to=None,
        files=(),
        bot=False,
        forwarded_from=None,
        extra=None,
    ):
        """A forward is a shared message: its text is in an attachment, and the message's own is empty."""
        chat, text = chat or self.dm(user), escape(text)
        fields = dict(OTHER_BOT) if bot else {"user": self.user(user), "client_msg_id": self._new_id("msg-")}
        if reply_to:
            thread = self._said(reply_to, chat)[1].get("thread_ts", reply_to)
        if forwarded_from:
            author = f"User{forwarded_from}" if isinstance(forwarded_from, int) else forwarded_from
            shared = {"is_share": True, "is_msg_unfurl": True, "author_name": author, "text": text}
            fields["attachments"], text = [shared | {"fallback": f"{author}: {text}"}], ""
        if files:
            fields |= {"subtype": "file_share", "files": [self._file(upload) for upload in files]}
        fields["text"] = f"<@{BOT_USER}> {text}".rstrip() if mention else text
        message = self._store(chat, thread, fields | (extra or {}))
        events = [message, message | {"type": "app_mention"}] if mention and chat in self._groups else [message]
        self._announce(chat, message["ts"], *events)
        return message["ts"]

    async def new_thread(self, chat, root=None):
        return root or await self.say("A new thread", user=9, chat=chat)

    async def edit(self, message_id, text, chat=None):
        chat, old = self._said(message_id, chat)
        self._replace(chat, old | {"text": escape(text), "edited": {"user": old["user"], "ts": self._now()}})

    async def redeliver(self, message_id, chat=None):
        chat, _ = self._said(message_id, chat)
        for payload in self._events[chat, message_id]:
            self._deliver("events_api", payload, attempt=1)

    async def press(self, shown, label, user=1, data=None):
        """`data` replaces the button's `value`."""
        action = shown.button_data[label] | {"action_ts": self._now()}
        container = {"type": "message", "message_ts": shown.id, "channel_id": shown.chat}
        payload = {
            "type": "block_actions",
            "api_app_id": APP,
            "team": {"id": TEAM},
            "user": {
                "id": self.user(user),
                "username": f"user{user}",
                "name": f"user{user}",
                "team_id": TEAM,
            },
            "channel": {"id": shown.chat, "name": self._chat_name(shown.chat)},
            "container": container | ({"thread_ts": shown.thread} if shown.thread else {}),
            "message": self._said(shown.id, shown.chat)[1],
            "trigger_id": self._new_id("trigger-"),
            "actions": [action if data is None else action | {"value": data}],
        }
        self._deliver("interactive", payload)

    async def command(self, name, argument="", user=1, chat=None):
        chat = chat or self.dm(user)
        payload = {
            "command": "/ferryman",
            "text": escape(f"{name} {argument}".strip()),
            "api_app_id": APP,
            "team_id": TEAM,
            "channel_id": chat,
            "channel_name": self._chat_name(chat),
            "user_id": self.user(user),
            "user_name": f"user{user}",
            "trigger_id": self._new_id("trigger-"),
        }
        self._deliver("slash_commands", payload)

    async def push(self, raw_event):
        self._deliver("events_api", self._callback(raw_event))

    async def drop_connection(self):
        sockets, self._sockets = self._sockets, []
        self._changed()
        for socket in sockets:
            await socket.close(code=1001)

    def close_streams(self):
        """End every open stream, as Slack does after about five minutes."""
        for shown in self._own.values():
            shown.streaming = False
        self._changed()

    def _ids(self, n):
        return f"U{n:08}", f"D{n:08}", f"C{n:08}"

    def _new_id(self, prefix):
        return f"{prefix}{next(self._serial):08}"

    def _now(self):
        self._clock = max(self._clock + 1, time.time_ns() // 1000)
        return f"{self._clock // 10**6}.{self._clock % 10**6:06}"

    def _chat_name(self, chat):
        return "directmessage" if chat in self._dms else f"group-{int(chat[1:])}"

    def _file(self, upload, file_id=None):
        file_id = file_id or self._new_id("F")
        self._files[file_id] = upload
        url = f"{self.url}/files-pri/{file_id}/{quote(upload.name, safe='')}"
        file = {
            "id": file_id,
            "name": upload.name,
            "mimetype": upload.media_type,
            "size": upload.claimed_size,
        }
        file |= {"mode": "hosted", "url_private": url, "url_private_download": url}
        return file | ({"subtype": "slack_audio"} if upload.kind == "voice" else {})

    def _store(self, chat, thread, fields):
        assert self._exists(chat), f"no chat {chat!r}"
        message = {"type": "message", "ts": self._now(), "team": TEAM} | fields
        if thread:
            _, root = self._said(thread, chat)
            replies = {"reply_count": root.get("reply_count", 0) + 1, "latest_reply": message["ts"]}
            self._messages[chat][thread] = root | {"thread_ts": thread} | replies
            message |= {"thread_ts": thread, "parent_user_id": root.get("user")}
        self._messages[chat][message["ts"]] = message
        return message

    def _replace(self, chat, message):
        ts = message["ts"]
        old, self._messages[chat][ts] = self._messages[chat][ts], message
        event = {"type": "message", "subtype": "message_changed", "hidden": True, "ts": self._now()}
        self._announce(chat, ts, event | {"message": message, "previous_message": old})

    def _announce(self, chat, ts, *events):
        self._events[chat, ts] = []
        for event in events:
            event = event | {"channel": chat, "event_ts": event["ts"]}
            if event["type"] == "message":
                event["channel_type"] = "im" if chat in self._dms else "channel"
            self._events[chat, ts].append(payload := self._callback(event))
            self._deliver("events_api", payload)

    def _callback(self, event):
        return {
            "type": "event_callback",
            "team_id": TEAM,
            "api_app_id": APP,
            "event": event,
            "event_id": self._new_id("Ev"),
            "event_time": int(time.time()),
            "authorizations": [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}],
        }

    def _deliver(self, kind, payload, attempt=0):
        envelope = {"envelope_id": self._new_id("envelope-"), "type": kind, "payload": payload}
        envelope["accepts_response_payload"] = kind == "slash_commands"
        if kind == "events_api":
            envelope |= {"retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
        if not self.deaf and (self._sockets or (self.retries and kind == "events_api")):
            self._envelopes[envelope["envelope_id"]] = envelope
            if self._sockets:
                self._transmit(self._sockets[-1], envelope)
        self._changed()

    def _routes(self):
        return [
            web.route("*", "/api/{method}", self._call),
            web.get("/link", self._socket_mode),
            web.get("/files-pri/{file_id}/{name}", self._download),
            web.post("/upload/{file_id}", self._upload),
        ]

    async def _call(self, request):
        method, params = request.match_info["method"], await read_params(request, JSON_FIELDS)
        handler, action = self._methods.get(method, (lambda _: require(False, "unknown_method"), None))
        chat = params.get("channel") or params.get("channel_id")
        return await self._serve(request, method, params, partial(handler, params), action, chat)

    async def _socket_mode(self, request):
        if request.query.get("ticket") not in self._tickets:
            return web.Response(status=401)
        socket = web.WebSocketResponse(compress=False, timeout=1)
        await socket.prepare(request)
        self._sockets.append(socket)
        try:
            hello = {
                "type": "hello",
                "num_connections": len(self._sockets),
                "connection_info": {"app_id": APP},
            }
            self._transmit(socket, hello)
            self._retry_envelopes()
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._acknowledge(frame.json())
        finally:
            if socket in self._sockets:
                self._sockets.remove(socket)
            self._changed()
        return socket

    def _retry_envelopes(self):
        missed, self._envelopes = self._envelopes, {}
        for envelope in missed.values():
            if self.retries and envelope["type"] == "events_api":
                self._deliver("events_api", envelope["payload"], envelope["retry_attempt"] + 1)
        self._changed()

    def _acknowledge(self, ack):
        envelope = self._envelopes.pop(ack.get("envelope_id"), None)
        if envelope and envelope["accepts_response_payload"] and (text := ack.get("payload", {}).get("text")):
            self._show(self._now(), envelope["payload"]["channel_id"], None, ephemeral=True).revise(text)
        self._changed()

    async def _download(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<!DOCTYPE html><title>Sign in | Slack</title>", content_type="text/html")
        upload = self._files.get(request.match_info["file_id"])
        return await hand_over(upload) if upload else web.Response(status=404)

    async def _upload(self, request):
        file_id = request.match_info["file_id"]
        if file_id not in self._slots:
            return web.Response(status=404)
        if request.content_type == "multipart/form-data":
            data = next(part.data for part in (await read_params(request)).values() if isinstance(part, Upload))
        else:
            data = await request.read()
        self._files[file_id] = upload_by_name(self._slots[file_id], data)
        return web.Response(text=f"OK - {len(data)}")

    def _authorize(self, request, method):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        require(token, "not_authed")
        require(token in (BOT_TOKEN, APP_TOKEN), "invalid_auth")
        require((token == APP_TOKEN) == (method == "apps.connections.open"), "not_allowed_token_type")

    def _success(self, result):
        return json_response({"ok": True} | (result or {}))

    def _failure(self, refusal):
        body = {"ok": False, "error": refusal.reason}
        if refusal.status == 429:
            return json_response(body, 429, {"Retry-After": str(refusal.details["retry_after"])})
        return json_response(body)

    def _too_many(self, wait, key=None):
        return Refusal("ratelimited", 429, retry_after=math.ceil(wait))

    def _open_connection(self, params):
        self._tickets.add(ticket := self._new_id("ticket-"))
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}

    def _chat(self, chat):
        require(self._exists(chat), "channel_not_found")
        return chat

    def _thread(self, chat, ts):
        if not ts:
            return None
        require(ts in self._messages[chat], "thread_not_found")
        return self._messages[chat][ts].get("thread_ts", ts)

    def _target(self, params, refusal="cant_update_message"):
        chat, ts = self._chat(params.get("channel")), params.get("ts")
        require(ts in self._messages[chat], "message_not_found")
        require((chat, ts) in self._own, refusal)
        return self._own[chat, ts]

    def _publish(self, chat, thread, fields, content, unfurl=True, **state):
        message = self._store(chat, thread, BOT | fields)
        shown = self._show(message["ts"], chat, thread, button_data=content.buttons, **state)
        shown.revise(content.text, content.pings, unfurl and content.has_link)
        self._announce(chat, shown.id, message)
        return {"channel": chat, "ts": shown.id, "message": message}

    def _revise(self, shown, fields, content):
        message = self._messages[shown.chat][shown.id] | fields
        shown.button_data = content.buttons
        shown.revise(content.text, content.pings, content.has_link)
        self._replace(shown.chat, message)
        return {"channel": shown.chat, "ts": shown.id, "text": message["text"], "message": message}

    def _post(self, params):
        chat = params.get("channel")
        chat = self._chat(self.dm(self._users[chat]) if chat in self._users else chat)
        self._throttle((chat, 5, 5))
        thread, content = self._thread(chat, params.get("thread_ts")), checked_content(params, 40_000)
        fields = {"text": params.get("text") or content.text, "blocks": params.get("blocks") or []}
        quiet = is_false(params.get("unfurl_links")) and is_false(params.get("unfurl_media"))
        return self._publish(chat, thread, fields | checked_metadata(params), content, unfurl=not quiet)

    def _update(self, params):
        self._throttle(("update", 50, 60))
        shown = self._target(params)
        require(not shown.streaming, "streaming_state_conflict")
        content = checked_content(params, 4000)
        fields = {"text": params.get("text") or content.text, "blocks": params.get("blocks") or []}
        fields["edited"] = {"user": BOT_USER, "ts": self._now()}
        return self._revise(shown, fields | checked_metadata(params), content)

    def _delete(self, params):
        shown = self._target(params, "cant_delete_message")
        event = {"type": "message", "subtype": "message_deleted", "hidden": True, "ts": self._now()}
        event |= {"deleted_ts": shown.id, "previous_message": self._messages[shown.chat][shown.id]}
        self._remove(shown.chat, shown.id)
        self._announce(shown.chat, shown.id, event)
        return {"channel": shown.chat, "ts": shown.id}

    def _start_stream(self, params):
        self._throttle(("startStream", 20, 60))
        chat = self._chat(params.get("channel"))
        require(params.get("thread_ts"), "invalid_thread_ts")
        thread = self._thread(chat, params["thread_ts"])
        if chat in self._groups:
            require(params.get("recipient_team_id") == TEAM, "missing_recipient_team_id")
            require(params.get("recipient_user_id") in self._users, "missing_recipient_user_id")
        text = streamed_text(params)
        require(len(text.encode()) <= STREAM_BYTES, "msg_too_long")
        return self._publish(chat, thread, {"text": text}, markdown_content(text), streaming=True)

    def _extended(self, params):
        shown = self._target(params, "message_not_owned_by_app")
        require(shown.streaming, "message_not_in_streaming_state")
        text = shown.text + streamed_text(params)
        require(len(text.encode()) <= STREAM_BYTES, "msg_too_long")
        return shown, markdown_content(text)

    def _append_stream(self, params):
        self._throttle(("appendStream", 100, 60))
        shown, content = self._extended(params)
        require(params.get("markdown_text") or params.get("chunks"), "no_text")
        return self._revise(shown, {"text": content.text}, content)

    def _stop_stream(self, params):
        self._throttle(("stopStream", 20, 60))
        shown, content = self._extended(params)
        blocks = params.get("blocks") or []
        footer = checked_blocks(blocks)
        content.buttons = footer.buttons
        content.pings |= footer.pings
        content.has_link |= footer.has_link
        fields = {"text": content.text, "blocks": blocks} | checked_metadata(params)
        shown.streaming = False
        return self._revise(shown, fields, content)

    def _set_status(self, params):
        chat = self._chat(params.get("channel_id"))
        require(params.get("thread_ts") in self._messages[chat], "invalid_thread_ts")
        if params.get("status"):
            self.busy.append((chat, params["thread_ts"]))

    def _reaction(self, params):
        chat, ts = self._chat(params.get("channel")), params.get("timestamp")
        require(ts in self._messages[chat], "message_not_found")
        require(params.get("name"), "invalid_name")
        return chat, ts, params["name"]

    def _add_reaction(self, params):
        chat, ts, _ = reaction = self._reaction(params)
        require(reaction not in self._reactions, "already_reacted")
        self._reactions.add(reaction)
        self.busy.append((chat, self._messages[chat][ts].get("thread_ts")))

    def _remove_reaction(self, params):
        reaction = self._reaction(params)
        require(reaction in self._reactions, "no_reaction")
        self._reactions.remove(reaction)

    def _history(self, params):
        messages = reversed(self._messages[self._chat(params.get("channel"))].values())
        roots = [message for message in messages if message.get("thread_ts") in (None, message["ts"])]
        return page("messages", within(roots, params), params)

    def _thread_history(self, params):
        """The root comes first, whatever range was asked for."""
        chat = self._chat(params.get("channel"))
        thread = self._thread(chat, params.get("ts"))
        require(thread, "thread_not_found")
        messages = self._messages[chat].values()
        root = within([m for m in messages if m["ts"] == thread], params | {"oldest": 0, "latest": None})
        replies = [m for m in messages if m.get("thread_ts") == thread != m["ts"]]
        return page("messages", root + within(replies, params), params)

    def _open_dm(self, params):
        require(params.get("users") in self._users, "user_not_found")
        return {"channel": {"id": self.dm(self._users[params["users"]])}}

    def _conversations(self, params):
        types, chats = params.get("types", "public_channel").split(","), []
        if "public_channel" in types:
            for chat in sorted(self._groups):
                chats.append({"id": chat, "name": self._chat_name(chat), "is_channel": True, "is_im": False})
        if "im" in types:
            used = [(chat, n) for chat, n in self._dms.items() if self._messages[chat]]
            chats += [{"id": chat, "is_im": True, "user": self.user(n)} for chat, n in used]
        return page("channels", chats, params)

    def _user_info(self, params):
        account, bots = params.get("user"), {BOT_USER: "Ferry", OTHER_BOT["user"]: "OtherBot"}
        require(account in self._users or account in bots, "user_not_found")
        name = bots.get(account) or f"User{self._users[account]}"
        user = {"id": account, "team_id": TEAM, "name": name.lower(), "real_name": name, "tz": "UTC"}
        return {"user": user | {"is_bot": account in bots, "profile": {"display_name": name, "real_name": name}}}

    def _reserve_upload(self, params):
        require(params.get("filename") and int(params.get("length") or 0) > 0, "invalid_arguments")
        file_id = self._new_id("F")
        self._slots[file_id] = params["filename"]
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def _complete_upload(self, params):
        ids = [file["id"] for file in params.get("files", [])]
        require(ids and all(key in self._slots and key in self._files for key in ids), "file_not_found")
        uploads = [self._files[file_id] for file_id in ids]
        files = list(map(self._file, uploads, ids))
        if params.get("channel_id"):
            chat, text = self._chat(params["channel_id"]), params.get("initial_comment", "")
            thread, fields = self._thread(chat, params.get("thread_ts")), {"text": text, "files": files}
            content = mrkdwn_content(text, link_names=False)
            self._publish(chat, thread, fields | {"subtype": "file_share"}, content, files=uploads)
        for file_id in ids:
            del self._slots[file_id]
        return {"files": files}
