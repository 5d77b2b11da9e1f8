"""What Discord accepts as a message or a command, and whom a message notifies."""

import re

from tests.fakes.platform import MB, Upload, outside_code, require, utf16_length

SUPPRESS_EMBEDS, EPHEMERAL, VOICE_MESSAGE = 1 << 2, 1 << 6, 1 << 13
BARE_URL = re.compile(r"(?<!<)https?://\S", re.IGNORECASE)
MENTION_EVERYBODY = {"parse": ["everyone", "roles", "users"], "replied_user": True}


def check(condition, problem):
    require(condition, f"Invalid Form Body: {problem}", code=50035)


def checked_uploads(params):
    uploads = [value for value in params.values() if isinstance(value, Upload)]
    sizes = [len(upload.data) for upload in uploads]
    check(len(uploads) <= 10, "more than 10 attachments")
    fits = max(sizes, default=0) <= 10 * MB and sum(sizes) <= 25 * MB
    require(fits, "Request entity too large", 413, code=40005)
    return uploads


def checked_buttons(message):
    """Refuse a message that cannot stand as a whole; otherwise give the `custom_id` of each button label."""
    rows = [row.get("components", []) for row in message["components"]]
    buttons = [button for row in rows for button in row]
    ids = [button.get("custom_id", "") for button in buttons if "url" not in button]
    check(utf16_length(message["content"]) <= 2000, "content must be 2000 or fewer in length")
    check(len(rows) <= 5 and all(1 <= len(row) <= 5 for row in rows), "at most 5 rows of 1 to 5 buttons")
    check(all(1 <= utf16_length(key) <= 100 for key in ids), "custom_id must be 1 to 100 in length")
    check(len(ids) == len(set(ids)), "custom_id is duplicated")
    check(all(1 <= utf16_length(b.get("label", "")) <= 80 for b in buttons), "label must be 1 to 80 in length")
    has_substance = message["content"].strip() or message["attachments"] or message["embeds"] or buttons
    require(has_substance, "Cannot send an empty message", code=50006)
    return {button["label"]: button.get("custom_id") for button in buttons}


def checked_commands(commands):
    check(len(commands) <= 100, "more than 100 commands")
    check(len({command["name"] for command in commands}) == len(commands), "command names must be unique")
    for item in [*commands, *(option for command in commands for option in command.get("options", []))]:
        check(re.fullmatch(r"[\w-]{1,32}", item["name"]) and item["name"] == item["name"].lower(), "bad name")
        check(1 <= len(item.get("description", "")) <= 100, "description must be 1 to 100 in length")
    return commands


def pings(text, allowed_mentions, replies_to_person):
    """Leaving `allowed_mentions` out allows everything, on an edit as on a send."""
    allowed = MENTION_EVERYBODY if allowed_mentions is None else allowed_mentions
    parse, prose = allowed.get("parse", []), outside_code(text)
    for kind, pattern in (("users", r"<@!?(\d+)>"), ("roles", r"<@&(\d+)>")):
        listed = set(map(str, allowed.get(kind, [])))
        if any(kind in parse or named in listed for named in re.findall(pattern, prose)):
            return True
    everyone = "everyone" in parse and re.search(r"@(everyone|here)", prose)
    return bool(everyone or (replies_to_person and allowed.get("replied_user")))


def unfurls(message):
    return not message["flags"] & SUPPRESS_EMBEDS and BARE_URL.search(outside_code(message["content"]))
