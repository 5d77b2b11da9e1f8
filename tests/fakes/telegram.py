"""A fake Telegram Bot API."""

import asyncio
import itertools
import math
import re
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from tests.fakes.platform import (
    MB,
    URL,
    FakePlatform,
    Refusal,
    Upload,
    hand_over,
    is_true,
    json_response,
    read_params,
    require,
    utf16_length,
)

TOKEN = "7000000001:fake-telegram-token-for-local-tests"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Ferry", "username": "ferry_bot"}
OTHER_BOT = {"id": 7000000002, "is_bot": True, "first_name": "OtherBot", "username": "other_bot"}
JSON_FIELDS = (
    "allowed_updates",
    "caption_entities",
    "commands",
    "entities",
    "link_preview_options",
    "reply_markup",
    "reply_parameters",
)
USERNAME = re.compile(r"(?<![\w@])@[A-Za-z]\w{3,31}")


def check(condition, reason):
    require(condition, f"Bad Request: {reason}")


def checked_text(params, key="text", may_be_empty=False):
    """The text or caption of a request, with its entities."""
    text = params.get(key, "")
    entities = params.get("entities" if key == "text" else "caption_entities") or []
    check(not params.get("parse_mode"), "this fake takes entities, not parse_mode")
    check(text.strip() or may_be_empty, "message text is empty")
    if key == "text":
        check(utf16_length(text) <= 4096, "message is too long")
    else:
        check(utf16_length(text) <= 1024, "message caption is too long")
    edges = set(itertools.accumulate(map(utf16_length, text), initial=0)) if entities else ()
    for entity in entities:
        start, end = entity["offset"], entity["offset"] + entity["length"]
        check(start < end and start in edges and end in edges, "can't parse entities: wrong entity bounds")
        check(entity["type"] != "text_link" or urlsplit(entity.get("url", "")).scheme, "wrong HTTP URL")
    return text, entities


def checked_buttons(params):
    buttons = [button for row in params.get("reply_markup", {}).get("inline_keyboard", []) for button in row]
    for button in buttons:
        check(button.get("text"), "can't parse inline keyboard button: text is empty")
        check("url" in button or 1 <= len(button.get("callback_data", "").encode()) <= 64, "BUTTON_DATA_INVALID")
    return {button["text"]: button.get("callback_data") for button in buttons}


def side_effects(text, entities, params):
    """Whether a text would ping somebody, and whether it would get a link preview."""
    units = bytearray(text.encode("utf-16-le"))
    for entity in entities:
        if entity["type"] in ("code", "pre"):
            start, length = 2 * entity["offset"], entity["length"]
            units[start : start + 2 * length] = b" \0" * length
    prose = units.decode("utf-16-le")
    links = " ".join(entity.get("url", "") for entity in entities)
    named = any(entity["type"] in ("mention", "text_mention") for entity in entities)
    disabled = params.get("link_preview_options", {}).get("is_disabled")
    previews = "text" in params and not (disabled or is_true(params.get("disable_web_page_preview")))
    pings = named or "tg://user" in links.lower() or USERNAME.search(re.sub(r"https?://\w+\.\S+", " ", prose))
    return pings, previews and URL.search(f"{prose} {links}")


class FakeTelegram(FakePlatform):
    """Message ids count up within each chat, as they do on Telegram, so they repeat across chats."""

    name = "telegram"
    _injected: ClassVar = {
        "bad_request": Refusal("Bad Request: can't parse entities: unsupported entity"),
        "forbidden": Refusal("Forbidden: bot was blocked by the user", 403),
        "conflict": Refusal(
            "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
            409,
        ),
    }

    def __init__(self, limits=False):
        super().__init__(limits)
        self.privacy = False
        self.webhook = None
        self._serial = itertools.count(1000)
        self._last_ids = Counter()
        self._updates = deque()
        self._allowed_updates = []
        self._presses = set()
        self._topics, self._files, self._migrated = {}, {}, {}
        self._poll = self._courier = None
        self._methods = {
            "getMe": (self._get_me, None),
            "getUpdates": (self._get_updates, "receive"),
            "setWebhook": (self._set_webhook, None),
            "getWebhookInfo": (self._webhook_info, None),
            "deleteWebhook": (self._delete_webhook, None),
            "sendMessage": (self._send, "send"),
            "sendPhoto": (partial(self._send, field="photo", kind="image"), "send"),
            "sendDocument": (partial(self._send, field="document", kind="file"), "send"),
            "sendVoice": (partial(self._send, field="voice", kind="voice"), "send"),
            "editMessageText": (self._edit, "edit"),
            "editMessageReplyMarkup": (partial(self._edit, keep_text=True), "edit"),
            "deleteMessage": (self._delete, None),
            "sendMessageDraft": (self._draft, None),
            "sendChatAction": (self._chat_action, None),
            "getFile": (self._get_file, None),
            "answerCallbackQuery": (self._answer_press, None),
            "setMyCommands": (self._set_commands, None),
        }

    @property
    def settings(self):
        return {"token": TOKEN, "api_url": self.url}

    @property
    def connected(self):
        return bool(self._poll or self.webhook)

    @property
    def unacknowledged(self):
        return len(self._updates) + len(self._presses)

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
        """`forwarded_from` is a test user's number, or the name of somebody who hides their account."""
        chat = chat or self.dm(user)
        entities = []
        if mention:
            text = f"@{BOT['username']} {text}".rstrip()
            entities = [{"type": "mention", "offset": 0, "length": 1 + len(BOT["username"])}]
        elif command := re.match(r"/\w+(@\w+)?", text, re.ASCII):
            entities = [{"type": "bot_command", "offset": 0, "length": command.end()}]
        common = {"media_group_id": str(next(self._serial))} if len(files) > 1 else {}
        if forwarded_from:
            common["forward_origin"] = self._origin(forwarded_from)
        sender, ids = OTHER_BOT if bot else self._person(user), []
        for upload in files or [None]:
            content = self._content("" if ids else text, entities, upload) | common | (extra or {})
            message = self._store(chat, thread, sender, reply_to, content)
            ids.append(str(message["message_id"]))
            self._announce("message", message)
        return ids[0]

    async def new_thread(self, chat, root=None):
        topic = {"forum_topic_created": {"name": "Topic", "icon_color": 0x6FB9F0}, "is_topic_message": True}
        message = self._store(chat, None, self._person(9), None, topic)
        message["message_thread_id"] = message["message_id"]
        thread = str(message["message_id"])
        self._topics[chat, thread] = message
        return thread

    async def edit(self, message_id, text, chat=None):
        chat, message = self._said(message_id, chat)
        key, marks = ("text", "entities") if "text" in message else ("caption", "caption_entities")
        old = message.get(key, "")
        kept = [entity for entity in message.get(marks, []) if text.startswith(old[: entity["length"]])]
        # Two edits within a second would otherwise look like one event delivered twice.
        date = max(int(time.time()), message.get("edit_date", 0) + 1)
        message = self._messages[chat][message_id] = message | {key: text, marks: kept, "edit_date": date}
        self._announce("edited_message", message)

    async def redeliver(self, message_id, chat=None):
        _, message = self._said(message_id, chat)
        self._announce("edited_message" if "edit_date" in message else "message", message)

    async def press(self, shown, label, user=1, data=None):
        query = {
            "id": str(next(self._serial)),
            "from": self._person(user),
            "message": self._said(shown.id, shown.chat)[1],
            "chat_instance": shown.chat,
            "data": shown.button_data[label] if data is None else data,
        }
        self._presses.add(query["id"])
        self._queue({"callback_query": query})

    async def command(self, name, argument="", user=1, chat=None):
        return await self.say(f"/{name} {argument}".rstrip(), user, chat)

    async def push(self, raw_update):
        """Queue any update at all, valid or not. The fake numbers it."""
        self._queue(raw_update)

    async def migrate(self, chat, announce=True):
        new = self._migrated[chat] = str(int(chat) - 1_000_000_000)
        self._groups.add(new)
        if announce:
            notices = {chat: {"migrate_to_chat_id": int(new)}, new: {"migrate_from_chat_id": int(chat)}}
            for where, notice in notices.items():
                self._queue({"message": self._store(where, None, self._person(9), None, notice)})
        return new

    async def drop_connection(self):
        if self._poll and self._poll.transport:
            self._poll.transport.abort()
        self._poll = None
        self._changed()

    def fail(self, *args, **options):
        super().fail(*args, **options)
        if self._faults[-1].on in ("receive", "any"):
            # The open poll ends empty, or it would carry the next update past the fault.
            self._poll = None
            self._changed()

    def _ids(self, n):
        return str(n), str(n), str(-1_001_000_000_000 - n)

    def _person(self, n):
        return {"id": int(self.user(n)), "is_bot": False, "first_name": f"User{n}", "username": f"user{n}"}

    def _origin(self, author):
        if isinstance(author, int):
            return {"type": "user", "date": int(time.time()), "sender_user": self._person(author)}
        return {"type": "hidden_user", "date": int(time.time()), "sender_user_name": author}

    def _content(self, text, entities, upload=None):
        key, marks = ("caption", "caption_entities") if upload else ("text", "entities")
        content = {key: text} if text else {}
        if text and entities:
            content[marks] = entities
        if not upload:
            return content
        file = self._file(upload)
        if upload.kind == "image":
            thumbnail = self._file(Upload(upload.name, b"thumbnail", "image")) | {"width": 90, "height": 60}
            return content | {"photo": [thumbnail, file | {"width": 1280, "height": 853}]}
        if upload.kind == "voice":
            return content | {"voice": file | {"duration": 3, "mime_type": "audio/ogg"}}
        return content | {"document": file | {"file_name": upload.name, "mime_type": upload.media_type}}

    def _file(self, upload):
        file_id = f"file_{next(self._serial)}"
        self._files[file_id] = upload
        return {"file_id": file_id, "file_unique_id": f"unique_{file_id}", "file_size": upload.claimed_size}

    def _store(self, chat, thread, sender, reply_to, content):
        assert self._exists(chat), f"no chat {chat!r}"
        self._last_ids[chat] += 1
        if chat in self._dms:
            where = {"id": int(chat), "type": "private", "first_name": f"User{chat}"}
        else:
            where = {"id": int(chat), "type": "supergroup", "title": "Group", "is_forum": True}
        message = {
            "message_id": self._last_ids[chat],
            "date": int(time.time()),
            "chat": where,
            "from": sender,
        }
        if thread:
            # A message in a topic that replies to nothing is presented as a reply to the topic's creation.
            topic = self._topics[chat, thread]
            message |= {"message_thread_id": int(thread), "is_topic_message": True, "reply_to_message": topic}
        if reply_to:
            quoted = dict(self._said(reply_to, chat)[1])
            quoted.pop("reply_to_message", None)
            message["reply_to_message"] = quoted
            if not thread and chat in self._groups:
                message["message_thread_id"] = quoted.get("message_thread_id", int(reply_to))
        self._messages[chat][str(message["message_id"])] = message = message | content
        return message

    def _announce(self, kind, message):
        if self.privacy and message["chat"]["type"] != "private":
            is_command = message.get("text", "").startswith("/")
            if not is_command and message.get("reply_to_message", {}).get("from") != BOT:
                return
        self._queue({kind: message})

    def _queue(self, update):
        if not self._allowed_updates or any(kind in self._allowed_updates for kind in update):
            self._updates.append(update | {"update_id": next(self._serial)})
        self._changed()

    def _routes(self):
        return [
            web.route("*", "/bot{token}/{method}", self._call),
            web.get("/file/bot{token}/files/{file_id}.{extension}", self._download),
        ]

    async def _call(self, request):
        method, params = request.match_info["method"], await read_params(request, JSON_FIELDS)
        handler, action = self._methods.get(method, (lambda _: require(False, "Not Found", 404), None))
        perform = partial(handler, params, request) if action == "receive" else partial(handler, params)
        return await self._serve(request, method, params, perform, action, str(params.get("chat_id")))

    async def _download(self, request):
        upload = self._files.get(request.match_info["file_id"])
        if request.match_info["token"] != TOKEN or not upload or upload.claimed_size > 20 * MB:
            return self._failure(Refusal("Not Found", 404))
        return await hand_over(upload)

    def _authorize(self, request, method):
        require(request.match_info["token"] == TOKEN, "Unauthorized", 401)

    def _success(self, result):
        return json_response({"ok": True, "result": result})

    def _failure(self, refusal):
        body = {"ok": False, "error_code": refusal.status, "description": refusal.reason}
        return json_response(body | ({"parameters": refusal.details} if refusal.details else {}), refusal.status)

    def _too_many(self, wait, key=None):
        return Refusal(f"Too Many Requests: retry after {math.ceil(wait)}", 429, retry_after=math.ceil(wait))

    def _get_me(self, params):
        return BOT | {"can_join_groups": True, "can_read_all_group_messages": not self.privacy}

    async def _get_updates(self, params, request):
        require(not self.webhook, "Conflict: can't use getUpdates method while webhook is active", 409)
        self._allowed_updates = params.get("allowed_updates", self._allowed_updates)
        while self._updates and self._updates[0]["update_id"] < int(params.get("offset", 0)):
            self._updates.popleft()
        self._poll = request
        self._changed()
        try:
            with suppress(TimeoutError):
                timeout = float(params.get("timeout", 0))
                await self._wait(lambda: self._poll is not request or self._deliverable(), timeout)
            if self._poll is None:
                return []
            require(self._poll is request, self._injected["conflict"].reason, 409)
            limit = min(int(params.get("limit", 100)), 100)
            return list(itertools.islice(self._updates, limit)) if self._deliverable() else []
        finally:
            if self._poll is request:
                self._poll = None
                self._changed()

    def _deliverable(self):
        return bool(self._updates) and not self.deaf

    def _set_webhook(self, params):
        url, secret = params.get("url", ""), params.get("secret_token")
        check(
            not url or urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost"),
            "bad webhook: not loopback",
        )
        check(secret is None or re.fullmatch(r"[\w-]{1,256}", secret, re.ASCII), "secret token is invalid")
        self._delete_webhook(params)
        self._allowed_updates = params.get("allowed_updates", self._allowed_updates)
        if url:
            self.webhook, self._poll = url, None
            self._courier = self._spawn(self._post_updates(url, secret))
        return True

    def _webhook_info(self, params):
        return {"url": self.webhook or "", "has_custom_certificate": False, "pending_update_count": len(self._updates)}

    def _delete_webhook(self, params):
        if self._courier:
            self._courier.cancel()
        self.webhook = self._courier = None
        if is_true(params.get("drop_pending_updates")):
            self._updates.clear()
        return True

    async def _post_updates(self, url, secret):
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret} if secret else {}
        async with aiohttp.ClientSession(headers=headers) as session:
            while await self._wait(self._deliverable):
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with session.post(url, json=self._updates[0], allow_redirects=False) as response:
                        if 200 <= response.status < 300:
                            self._updates.popleft()
                            self._changed()
                            continue
                await asyncio.sleep(0.1)

    def _destination(self, params):
        chat, thread = str(params.get("chat_id")), str(params.get("message_thread_id") or "") or None
        if chat in self._migrated:
            reason = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Refusal(reason, migrate_to_chat_id=int(self._migrated[chat]))
        check(self._exists(chat), "chat not found")
        check(not thread or (chat, thread) in self._topics, "message thread not found")
        return chat, thread

    def _pace(self, chat):
        self._throttle(("overall", 30, 1), (chat, 5, 5) if chat in self._dms else (chat, 20, 60))

    def _send(self, params, field=None, kind=None):
        chat, thread = self._destination(params)
        self._pace(chat)
        upload = field and self._attached(params, field, kind)
        text, entities = checked_text(params, "caption" if upload else "text", may_be_empty=bool(upload))
        buttons = checked_buttons(params)
        reply = params.get("reply_parameters") or {"message_id": params.get("reply_to_message_id")}
        reply_to = str(reply["message_id"]) if reply.get("message_id") else None
        if reply_to and reply_to not in self._messages[chat]:
            check(reply.get("allow_sending_without_reply"), "message to be replied not found")
            reply_to = None
        content = self._content(text, entities, upload)
        if buttons:
            content["reply_markup"] = params["reply_markup"]
        message = self._store(chat, thread, BOT, reply_to, content)
        shown = self._show(str(message["message_id"]), chat, thread, reply_to=reply_to)
        shown.entities, shown.button_data, shown.files = entities, buttons, [upload] if upload else []
        shown.revise(text, *side_effects(text, entities, params))
        return message

    def _attached(self, params, field, kind):
        upload = params.get(field)
        if isinstance(upload, str):
            upload = params.get(upload.removeprefix("attach://")) or self._files.get(upload)
        check(isinstance(upload, Upload), f"there is no {field} in the request")
        check(upload.data, "file must be non-empty")
        require(len(upload.data) <= 50 * MB, "Request Entity Too Large", 413)
        check(kind != "image" or len(upload.data) <= 10 * MB, "file is too big for a photo")
        return replace(upload, kind=kind)

    def _edit(self, params, keep_text=False):
        chat, _ = self._destination(params)
        self._pace(chat)
        message_id = str(params.get("message_id"))
        check(message_id in self._messages[chat], "message to edit not found")
        shown = self._own.get((chat, message_id))
        check(shown, "message can't be edited")
        check(keep_text or not shown.files, "there is no text in the message to edit")
        text, entities = (shown.text, shown.entities) if keep_text else checked_text(params)
        buttons = checked_buttons(params)
        check(
            (text.strip(), entities, buttons) != (shown.text.strip(), shown.entities, shown.button_data),
            "message is not modified: specified new message content and reply markup are exactly the same "
            "as a current content and reply markup of the message",
        )
        message = self._messages[chat][message_id] | {"edit_date": int(time.time())}
        message.pop("reply_markup", None)
        if buttons:
            message["reply_markup"] = params["reply_markup"]
        if not keep_text:
            message |= {"text": text, "entities": entities}
        self._messages[chat][message_id] = message
        shown.entities, shown.button_data = entities, buttons
        shown.revise(text, *side_effects(text, entities, params))
        return message

    def _delete(self, params):
        chat, _ = self._destination(params)
        check(str(params.get("message_id")) in self._messages[chat], "message to delete not found")
        self._remove(chat, str(params["message_id"]))
        return True

    def _draft(self, params):
        chat, _ = self._destination(params)
        self._throttle(("overall", 30, 1))
        check(chat in self._dms, "TEXTDRAFT_PEER_INVALID")
        check(int(params.get("draft_id", 0)), "RANDOM_ID_INVALID")
        self.drafts.append((chat, checked_text(params, may_be_empty=True)[0]))
        return True

    def _chat_action(self, params):
        check(params.get("action"), "wrong parameter action in request")
        self.busy.append(self._destination(params))
        return True

    def _get_file(self, params):
        file_id = params.get("file_id")
        check(file_id in self._files, "invalid file_id")
        upload = self._files[file_id]
        check(upload.claimed_size <= 20 * MB, "file is too big")
        extension = {"image": "jpg", "voice": "oga", "file": "bin"}[upload.kind]
        file = {"file_id": file_id, "file_unique_id": f"unique_{file_id}", "file_size": upload.claimed_size}
        return file | {"file_path": f"files/{file_id}.{extension}"}

    def _answer_press(self, params):
        query = params.get("callback_query_id")
        check(query in self._presses, "query is too old and response timeout expired or query ID is invalid")
        check(utf16_length(params.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
        self._presses.remove(query)
        return True

    def _set_commands(self, params):
        commands = params.get("commands", [])
        check(len(commands) <= 100, "BOT_COMMANDS_TOO_MUCH")
        for command in commands:
            check(re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]), "BOT_COMMAND_INVALID")
            check(1 <= len(command["description"]) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")
        self.commands = [command["command"] for command in commands]
        return True
