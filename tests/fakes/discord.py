"""A fake Discord with one guild: what people do there, the REST API and the CDN.

Before discord.py connects, point both `Route.BASE` and `DiscordWebSocket.DEFAULT_GATEWAY` here.
"""

import math
import re
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import ClassVar
from urllib.parse import quote

from aiohttp import web

from tests.fakes.discord_content import (
    EPHEMERAL,
    VOICE_MESSAGE,
    check,
    checked_buttons,
    checked_commands,
    checked_uploads,
    pings,
    unfurls,
)
from tests.fakes.discord_gateway import BOT, GUILDS, TOKEN, DiscordGateway
from tests.fakes.platform import MB, Refusal, hand_over, json_response, read_params, require

OTHER_BOT = BOT | {"id": "900000000000000002", "username": "OtherBot"}
GUILD, BOT_ROLE = "400000000000000001", "500000000000000001"
# View, send, attach, react, read history, create threads and send in them.
PERMISSIONS = str(sum(1 << bit for bit in (10, 11, 15, 6, 16, 35, 38)))
EPOCH_MS = 1_420_070_400_000
MEMBER = {"roles": [], "joined_at": "2024-01-01T00:00:00+00:00", "flags": 0, "deaf": False, "mute": False}
REPLY, DEFER_REPLY, DEFER_UPDATE, UPDATE = 4, 5, 6, 7


def now():
    return datetime.now(UTC).isoformat()


@dataclass
class Interaction:
    chat: str
    thread: str | None
    message_id: str | None
    began: float
    answered: bool = False
    flags: int = 0


class FakeDiscord(DiscordGateway):
    """`calls` names a REST call by its verb and route, such as "POST /channels/{channel}/messages"."""

    name = "discord"
    _injected: ClassVar = {
        "bad_request": Refusal("Invalid Form Body", code=50035),
        "forbidden": Refusal("Missing Permissions", 403, code=50013),
    }

    def __init__(self, limits=False):
        super().__init__(limits)
        self._last_id = self._link_generation = 0
        self._threads, self._last_messages, self._files, self._nonces = {}, {}, {}, {}
        self._registered, self._interactions = {}, {}

    @property
    def settings(self):
        return {"token": TOKEN, "api_url": f"{self.url}/api/v10", "gateway_url": self.gateway_url}

    @property
    def unacknowledged(self):
        return sum(not interaction.answered for interaction in self._interactions.values())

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
        """A forward has its text and files in a snapshot and, as on Discord, does not name their author."""
        chat = chat or self.dm(user)
        author = OTHER_BOT if bot else self._person(user)
        message = self._compose(chat, thread, author, reply_to)
        message["content"] = f"<@{BOT['id']}> {text}".rstrip() if mention else text
        message["attachments"] = [self._attachment(upload) for upload in files]
        message["flags"] = VOICE_MESSAGE * any(upload.kind == "voice" for upload in files)
        if forwarded_from:
            keys = ("type", "content", "attachments", "embeds", "timestamp", "edited_timestamp", "flags")
            message["message_snapshots"] = [{"message": {key: message[key] for key in keys}}]
            origin = {"type": 1, "channel_id": self.group(5), "message_id": self._snowflake()}
            message |= {"content": "", "attachments": [], "message_reference": origin}
        self._store(chat, self._with_mentions(message) | (extra or {}))
        return message["id"]

    async def new_thread(self, chat, root=None):
        assert chat in self._groups, "only a guild channel has threads"
        return self._open_thread(chat, root or self._snowflake(), "Thread", self.user(9))["id"]

    async def edit(self, message_id, text, chat=None):
        chat, message = self._said(message_id, chat)
        self._store(chat, self._with_mentions(message | {"content": text, "edited_timestamp": now()}))

    async def redeliver(self, message_id, chat=None):
        self._announce(*self._said(message_id, chat))

    async def press(self, shown, label, user=1, data=None):
        custom_id = shown.button_data[label] if data is None else data
        fields = {"type": 3, "data": {"component_type": 2, "custom_id": custom_id}}
        self._interact(shown.chat, shown.thread, user, fields | {"message": self._said(shown.id, shown.chat)[1]})

    async def command(self, name, argument="", user=1, chat=None):
        assert name in self._registered, f"the bot has not registered /{name}, only {self.commands}"
        command = self._registered[name]
        data = {"id": command["id"], "name": name, "type": 1}
        if argument:
            options = [option for option in command.get("options", []) if option["type"] == 3]
            assert options, f"/{name} has no string option"
            data["options"] = [{"type": 3, "name": options[0]["name"], "value": argument}]
        self._interact(chat or self.dm(user), None, user, {"type": 2, "data": data})

    def forget_nonces(self):
        self._nonces.clear()

    def expire_links(self):
        """Attachment URLs given out so far stop working; fetching the message gives fresh ones."""
        self._link_generation += 1

    def _ids(self, n):
        return str(10**17 + n), str(2 * 10**17 + n), str(3 * 10**17 + n)

    def _snowflake(self):
        self._last_id = max(self._last_id + 1, (time.time_ns() // 10**6 - EPOCH_MS) << 22)
        return str(self._last_id)

    def _person(self, n):
        names = {"username": f"user{n}", "global_name": f"User{n}", "discriminator": "0"}
        return {"id": self.user(n), "avatar": None} | names

    def _guild(self):
        everyone = {"id": GUILD, "name": "@everyone", "permissions": "0", "position": 0}
        own = {"id": BOT_ROLE, "name": BOT["username"], "permissions": PERMISSIONS, "position": 1}
        return {
            "id": GUILD,
            "name": "Guild",
            "unavailable": False,
            "owner_id": self.user(9),
            "member_count": len(self._users) + 1,
            "members": [MEMBER | {"user": BOT, "roles": [BOT_ROLE]}],
            "roles": [everyone, own | {"managed": True, "tags": {"bot_id": BOT["id"]}}],
            "channels": [self._channel(chat) for chat in sorted(self._groups)],
            "threads": [self._channel(thread) for thread in self._threads],
        }

    def _channel(self, channel):
        common = {"id": channel, "last_message_id": self._last_messages.get(channel)}
        if channel in self._dms:
            return common | {"type": 1, "recipients": [self._person(self._dms[channel])]}
        text = {"type": 0, "name": f"group-{channel[-1]}", "position": 0, "permission_overwrites": []}
        return common | {"guild_id": GUILD} | self._threads.get(channel, text)

    def _open_thread(self, chat, thread, name, owner):
        state = {
            "archived": False,
            "locked": False,
            "auto_archive_duration": 1440,
            "archive_timestamp": now(),
        }
        fields = {"type": 11, "parent_id": chat, "name": name, "owner_id": owner, "thread_metadata": state}
        self._threads[thread] = fields | {"message_count": 0, "member_count": 1}
        self._dispatch("THREAD_CREATE", self._channel(thread) | {"newly_created": True}, GUILDS)
        return self._channel(thread)

    def _attachment(self, upload):
        file_id = self._snowflake()
        self._files[file_id] = upload
        fields = {"filename": upload.name, "size": upload.claimed_size, "content_type": upload.media_type}
        details = {"image": {"width": 1280, "height": 853}, "voice": {"duration_secs": 3, "waveform": "AAAA"}}
        return self._signed({"id": file_id} | fields | details.get(upload.kind, {}))

    def _signed(self, attachment):
        name = quote(attachment["filename"], safe="")
        url = f"{self.url}/attachments/{attachment['id']}/{name}?ex={self._link_generation}"
        return attachment | {"url": url, "proxy_url": url}

    def _compose(self, chat, thread, author, reply_to=None):
        assert self._exists(chat), f"no chat {chat!r}"
        assert not thread or self._place(thread)[0] == chat, f"no thread {thread!r} in chat {chat}"
        message = {
            "id": self._snowflake(),
            "channel_id": thread or chat,
            "author": author,
            "timestamp": now(),
        }
        message |= {"type": 0, "content": "", "flags": 0, "edited_timestamp": None, "mention_everyone": False}
        message |= {key: [] for key in ("attachments", "embeds", "components", "mentions", "mention_roles")}
        if reply_to:
            quoted = dict(self._said(reply_to, chat)[1])
            quoted.pop("referenced_message", None)
            reference = {"type": 0, "message_id": reply_to, "channel_id": quoted["channel_id"]}
            message |= {"type": 19, "message_reference": reference, "referenced_message": quoted}
        return message

    def _with_mentions(self, message):
        """A person's reply mentions the author of what it replies to."""
        named = re.findall(r"<@!?(\d+)>", message["content"])
        if quoted := message.get("referenced_message"):
            named.append(quoted["author"]["id"])
        people = {key: self._person(self._users[key]) for key in named if key in self._users}
        people |= {bot["id"]: bot for bot in (BOT, OTHER_BOT) if bot["id"] in named}
        roles = re.findall(r"<@&(\d+)>", message["content"])
        return message | {"mentions": list(people.values()), "mention_roles": roles}

    def _store(self, chat, message, **passing):
        """`passing` fields reach the gateway but not history."""
        if message["id"] not in self._messages[chat]:
            self._last_messages[message["channel_id"]] = message["id"]
        self._messages[chat][message["id"]] = message
        self._announce(chat, message | passing)

    def _announce(self, chat, message):
        if chat in self._groups:
            roles = [BOT_ROLE] if message["author"] == BOT else []
            message = message | {"guild_id": GUILD, "member": MEMBER | {"roles": roles}}
        self._dispatch_message("MESSAGE_UPDATE" if message["edited_timestamp"] else "MESSAGE_CREATE", message)

    def _interact(self, chat, thread, user, fields):
        key, person = self._snowflake(), self._person(user)
        message_id = fields.get("message", {}).get("id")
        self._interactions[f"token-{key}"] = Interaction(chat, thread, message_id, time.monotonic())
        event = {"id": key, "token": f"token-{key}", "application_id": BOT["id"], "version": 1}
        event |= {"channel_id": thread or chat, "channel": self._channel(thread or chat)}
        event |= {"app_permissions": PERMISSIONS, "attachment_size_limit": 10 * MB}
        if chat in self._groups:
            event |= {"guild_id": GUILD, "member": MEMBER | {"user": person, "permissions": PERMISSIONS}}
        else:
            event["user"] = person
        self._dispatch("INTERACTION_CREATE", event | fields)

    def _routes(self):
        messages, webhook = "/channels/{channel}/messages", "/webhooks/{application}/{token}"
        api = {
            "GET /users/@me": (lambda _: BOT, None),
            "POST /users/@me/channels": (self._open_dm, None),
            "GET /oauth2/applications/@me": (self._application, None),
            "PUT /applications/{application}/commands": (self._register, None),
            "GET /channels/{channel}": (self._get_channel, None),
            "POST /channels/{channel}/typing": (self._typing, None),
            f"GET {messages}": (self._history, "history"),
            f"POST {messages}": (self._create, "send"),
            f"GET {messages}/{{message}}": (lambda params: self._fresh(self._find(params)[1]), None),
            f"PATCH {messages}/{{message}}": (self._edit, "edit"),
            f"DELETE {messages}/{{message}}": (self._delete, None),
            f"POST {messages}/{{message}}/threads": (self._start_thread, None),
            "POST /interactions/{interaction}/{token}/callback": (self._answer, None),
            f"POST {webhook}": (self._follow_up, "send"),
            f"PATCH {webhook}/messages/@original": (self._edit_original, "edit"),
            f"DELETE {webhook}/messages/@original": (self._delete_original, None),
        }
        routes = [web.get("/gateway", self._connect), web.get("/attachments/{file}/{name}", self._download)]
        for method, (handler, action) in api.items():
            verb, path = method.split()
            routes.append(web.route(verb, f"/api/v10{path}", partial(self._call, method, handler, action)))
        return [*routes, web.route("*", "/api/v10/{rest:.*}", self._unknown)]

    async def _call(self, method, handler, action, request):
        params = await read_params(request, ["payload_json"])
        params |= params.pop("payload_json", {}) | dict(request.match_info)
        channel = params.get("channel")
        bucket = (action, channel) if channel and action in ("send", "edit") else None

        def perform():
            if "token" not in request.match_info:
                self._throttle(*([(bucket, 5, 5)] if bucket else []), ("global", 50, 1))
            return handler(params)

        chat = self._threads.get(channel, {}).get("parent_id", channel)
        response = await self._serve(request, method, params, perform, action, chat)
        if window := self._windows.get(bucket):
            wait = max(window[0] + 5 - time.monotonic(), 0) + 0.001
            state = {"Bucket": action, "Limit": 5, "Remaining": 5 - len(window)}
            state |= {"Reset": f"{time.time() + wait:.3f}", "Reset-After": f"{wait:.3f}"}
            response.headers.update({f"X-RateLimit-{key}": str(value) for key, value in state.items()})
        return response

    async def _unknown(self, request):
        method = f"{request.method} /{request.match_info['rest']}"
        return await self._serve(request, method, {}, lambda: require(False, "404: Not Found", 404))

    async def _download(self, request):
        upload = self._files.get(request.match_info["file"])
        if not upload or request.query.get("ex") != str(self._link_generation):
            return web.Response(status=404, text="This content is no longer available.")
        return await hand_over(upload)

    def _authorize(self, request, method):
        has_own_token = method == "gateway" or "token" in request.match_info
        require(has_own_token or request.headers.get("Authorization") == f"Bot {TOKEN}", "401: Unauthorized", 401)

    def _success(self, result):
        return web.Response(status=204) if result is None else json_response(result)

    def _failure(self, refusal):
        # Without Via, discord.py takes a 429 for a ban by Cloudflare.
        headers = {"Via": "1.1 google"}
        if refusal.status == 429:
            headers["Retry-After"] = str(math.ceil(refusal.details["retry_after"]))
            headers["X-RateLimit-Scope"] = "global" if refusal.details["global"] else "user"
        return json_response({"message": refusal.reason, "code": 0} | refusal.details, refusal.status, headers)

    def _too_many(self, wait, key=None):
        details = {"retry_after": math.ceil(wait * 1000) / 1000, "global": key == "global"}
        return Refusal("You are being rate limited.", 429, **details)

    def _application(self, params):
        names = {"id": BOT["id"], "name": "Ferry", "description": "", "icon": None, "verify_key": "0" * 64}
        access = {"bot_public": False, "bot_require_code_grant": False, "owner": self._person(9)}
        return names | access | {"flags": self.message_content_intent << 19}

    def _register(self, params):
        require(params["application"] == BOT["id"], "Missing Access", 403, code=50001)
        self._registered = {
            command["name"]: command | {"id": self._snowflake(), "application_id": BOT["id"], "version": "1"}
            for command in checked_commands(params.get("items", []))
        }
        self.commands = list(self._registered)
        return list(self._registered.values())

    def _open_dm(self, params):
        account = str(params.get("recipient_id"))
        require(account in self._users, "Invalid Recipient(s)", code=50033)
        return self._channel(self.dm(self._users[account]))

    def _place(self, channel):
        """The chat and thread that a channel id stands for."""
        if channel in self._threads:
            return self._threads[channel]["parent_id"], channel
        require(self._exists(channel), "Unknown Channel", 404, code=10003)
        return channel, None

    def _find(self, params):
        chat, _ = self._place(params["channel"])
        message = self._messages[chat].get(params["message"])
        require(message and message["channel_id"] == params["channel"], "Unknown Message", 404, code=10008)
        return chat, message

    def _fresh(self, message):
        return message | {"attachments": [self._signed(attachment) for attachment in message["attachments"]]}

    def _get_channel(self, params):
        self._place(params["channel"])
        return self._channel(params["channel"])

    def _typing(self, params):
        self.busy.append(self._place(params["channel"]))

    def _history(self, params):
        """Newest first, even when `after` selects the oldest."""
        chat, _ = self._place(params["channel"])
        limit, after, before = int(params.get("limit", 50)), params.get("after"), params.get("before")
        check(1 <= limit <= 100, "limit must be 1 to 100")
        check("around" not in params, "this fake pages only by after and before")
        low, high = int(after or 0), int(before or 1 << 64)
        found = [
            message
            for message in self._messages[chat].values()
            if message["channel_id"] == params["channel"]
            and low < int(message["id"]) < high
            and not message["flags"] & EPHEMERAL
        ]
        return [self._fresh(message) for message in reversed(found[:limit] if after else found[-limit:])]

    def _create(self, params):
        chat, thread = self._place(params["channel"])
        nonce = params.get("nonce")
        check(len(str(nonce)) <= 25, "nonce must be 25 or fewer in length")
        if params.get("enforce_nonce") and nonce in self._nonces:
            return self._find(self._nonces[nonce])[1] | {"nonce": nonce}
        reference = params.get("message_reference") or {}
        reply_to = str(reference["message_id"]) if reference else None
        if reply_to and self._messages[chat].get(reply_to, {}).get("channel_id") != params["channel"]:
            check(reference.get("fail_if_not_exists") is False, "message_reference: Unknown message")
            reply_to = None
        passing = {} if nonce is None else {"nonce": nonce}
        message = self._write(chat, self._compose(chat, thread, BOT, reply_to), params, **passing)
        if passing:
            self._nonces[nonce] = {"channel": params["channel"], "message": message["id"]}
        return message | passing

    def _edit(self, params):
        chat, message = self._find(params)
        require(message["author"] == BOT, "Cannot edit a message authored by another user", 403, code=50005)
        return self._write(chat, message | {"edited_timestamp": now()}, params)

    def _write(self, chat, message, params, **passing):
        """Apply a send or an edit to one of the bot's messages. A field that is left out keeps its value."""
        blanks = {"content": "", "flags": 0, "components": [], "embeds": []}
        message = message | {key: params[key] or blank for key, blank in blanks.items() if key in params}
        kept, uploads = message["attachments"], checked_uploads(params)
        if "attachments" in params:
            kept = [old for old in kept if any(str(new["id"]) == old["id"] for new in params["attachments"])]
        if message["flags"] & VOICE_MESSAGE:
            uploads = [replace(upload, kind="voice") for upload in uploads]
        message["attachments"] = kept + [self._attachment(upload) for upload in uploads]
        buttons, quoted = checked_buttons(message), message.get("referenced_message")
        shown = self._own.get((chat, message["id"]))
        replies_to_person = not shown and quoted and quoted["author"] != BOT
        if not shown:
            shown = self._show(message["id"], *self._place(message["channel_id"]))
            shown.reply_to, shown.ephemeral = quoted and quoted["id"], bool(message["flags"] & EPHEMERAL)
        shown.button_data = buttons
        shown.files = [self._files[attachment["id"]] for attachment in message["attachments"]]
        pinged = pings(params.get("content") or "", params.get("allowed_mentions"), replies_to_person)
        shown.revise(message["content"], pinged, unfurls(message))
        self._store(chat, message, **passing)
        return message

    def _delete(self, params):
        chat, message = self._find(params)
        require(message["author"] == BOT, "Missing Permissions", 403, code=50013)
        self._remove(chat, message["id"])

    def _start_thread(self, params):
        chat, root = self._find(params)
        require(params["channel"] in self._groups, "Cannot execute action on this channel type", code=50024)
        is_first = root["id"] not in self._threads
        require(is_first, "A thread has already been created for this message", code=160004)
        check(1 <= len(params.get("name", "")) <= 100, "name must be 1 to 100 in length")
        return self._open_thread(chat, root["id"], params["name"], BOT["id"])

    def _answer(self, params):
        interaction = self._interactions.get(params["token"])
        require(interaction, "Unknown interaction", 404, code=10062)
        require(not interaction.answered, "Interaction has already been acknowledged.", code=40060)
        require(time.monotonic() - interaction.began <= 3, "Unknown interaction", 404, code=10062)
        kind, data = params.get("type"), params.get("data") or {}
        kinds = (REPLY, DEFER_REPLY, DEFER_UPDATE, UPDATE) if interaction.message_id else (REPLY, DEFER_REPLY)
        check(kind in kinds, "this type of callback does not suit the interaction")
        if kind in (REPLY, DEFER_REPLY):
            interaction.message_id, interaction.flags = None, data.get("flags") or 0
        resource = {"type": kind}
        if kind in (REPLY, UPDATE):
            resource["message"] = self._write_original(interaction, params | data)
        interaction.answered = True
        return {"interaction": {"id": params["interaction"]}, "resource": resource}

    def _answered(self, params):
        interaction = self._interactions.get(params["token"])
        require(interaction and interaction.answered, "Unknown Webhook", 404, code=10015)
        return interaction

    def _original(self, interaction):
        return {"channel": interaction.thread or interaction.chat, "message": interaction.message_id}

    def _write_original(self, interaction, params):
        """A deferred reply is not shown until it has content."""
        if interaction.message_id:
            return self._edit(params | self._original(interaction))
        blank = self._compose(interaction.chat, interaction.thread, BOT)
        flags = interaction.flags | (params.get("flags") or 0)
        message = self._write(interaction.chat, blank, params | {"flags": flags})
        interaction.message_id = message["id"]
        return message

    def _follow_up(self, params):
        interaction = self._answered(params)
        if not interaction.message_id:
            return self._write_original(interaction, params)
        return self._write(interaction.chat, self._compose(interaction.chat, interaction.thread, BOT), params)

    def _edit_original(self, params):
        return self._write_original(self._answered(params), params)

    def _delete_original(self, params):
        interaction = self._answered(params)
        if interaction.message_id:
            self._delete(self._original(interaction))
