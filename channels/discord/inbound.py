"""Discord's messages and interactions as `Inbound` messages."""

import re
import time
from collections.abc import Iterable

import discord

from ...plugins import Address, Attachment, Inbound, Quote
from ..media_types import kind_of

NEAR_LIMIT = 1900


def address_of(channel: discord.abc.Snowflake) -> Address:
    """A thread is a channel of its own to Discord, but access goes by its parent."""
    if isinstance(channel, discord.Thread):
        return Address("discord", str(channel.parent_id), str(channel.id))
    return Address("discord", str(channel.id))


def read_message(message: discord.Message, channel: discord.abc.Snowflake, me: int) -> Inbound | None:
    if message.author.bot or message.type not in (discord.MessageType.default, discord.MessageType.reply):
        return None
    private = isinstance(channel, discord.DMChannel)
    # People often pick the bot's role, which has the same name, instead of the bot.
    role = message.guild.self_role if message.guild else None
    ours = rf"<@!?{me}>" + (rf"|<@&{role.id}>" if role else "")
    text, mentions = re.subn(ours, "", message.content)
    attachments, quotes = _attachments(message, message.attachments), list[Quote]()
    replied = message.reference.resolved if message.reference and not message.message_snapshots else None
    to_us = isinstance(replied, discord.Message) and replied.author.id == me
    if isinstance(replied, discord.Message):
        quotes.append(Quote("replied-to", "you" if to_us else replied.author.display_name, words_of(replied)))
        attachments += [] if to_us else _attachments(replied, replied.attachments, quoted=True)
    for forward in message.message_snapshots:
        quotes.append(Quote("forwarded", "", "\n".join([forward.content, *_embedded(forward.embeds)])))
        attachments += _attachments(message, forward.attachments, quoted=True)
    extras = [f"[A sticker: {each.name}]" for each in message.stickers]
    if poll := message.poll:
        extras.append(f"[A poll: {poll.question} {' / '.join(each.text for each in poll.answers)}]")
    return Inbound(
        address_of(channel),
        str(message.id),
        str(message.author.id),
        message.author.display_name,
        "\n".join([_named(text, message), *extras]).strip() or ("@you" if mentions else ""),
        (message.edited_at or message.created_at).timestamp(),
        private,
        addressed=private or to_us or bool(mentions),
        mentions_others=any(each.id != me for each in message.mentions),
        edited=bool(message.edited_at),
        attachments=tuple(attachments),
        quotes=tuple(quotes),
        more=2 if len(text) >= NEAR_LIMIT else 1 if message.message_snapshots else 0,
    )


def read_interaction(interaction: discord.Interaction, text: str = "", pressed: str | None = None) -> Inbound:
    channel = interaction.channel or discord.Object(interaction.channel_id or 0)
    return Inbound(
        address_of(channel),
        str(interaction.id),
        str(interaction.user.id),
        interaction.user.display_name,
        text,
        time.time(),
        isinstance(channel, discord.DMChannel),
        pressed=pressed,
        unseen=True,
    )


def words_of(message: discord.Message) -> str:
    """Any message as context. An alert often has its words only in embeds."""
    files = (f"[A file: {each.filename}]" for each in message.attachments)
    return "\n".join([_named(message.content, message), *_embedded(message.embeds), *files]).strip()


def _embedded(embeds: Iterable[discord.Embed]) -> list[str]:
    lines = ([each.title, each.description, *(f"{f.name}: {f.value}" for f in each.fields)] for each in embeds)
    return [line for group in lines for line in group if line]


def _named(text: str, message: discord.Message) -> str:
    names = {str(each.id): f"@{each.display_name}" for each in message.mentions}
    return re.sub(r"<@!?(\d+)>", lambda found: names.get(found[1], found[0]), text)


def _attachments(
    message: discord.Message, files: Iterable[discord.Attachment], quoted: bool = False
) -> list[Attachment]:
    """A file's URL expires, so its `ref` also says where to get a fresh one."""
    return [
        Attachment(
            f"{message.channel.id} {message.id} {each.id} {each.url}",
            each.filename,
            kind_of(each.content_type),
            each.size,
            quoted,
        )
        for each in files
    ]
