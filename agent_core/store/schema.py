"""The tables. Times are Unix seconds, and an address is its written form. A change here needs a migration."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, MetaData, Table, Text

metadata = MetaData()
Serial = BigInteger().with_variant(Integer(), "sqlite")

runs = Table(
    "runs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("address", Text, nullable=False, index=True),
    # Whose workspace and memory it has: a person's id, or a group's.
    Column("space", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("last_seq", Integer, nullable=False),
    # When it next has something to do. Null while it is idle.
    Column("due_at", Double, index=True),
    Column("holder", Text),
    Column("fence", Integer, nullable=False),
    Column("lease_until", Double),
    Column("created_at", Double, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("run_id", Serial, ForeignKey("runs.id"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("at", Double, nullable=False),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

conversations = Table(
    "conversations",
    metadata,
    Column("address", Text, primary_key=True),
    # Null after /new, until the next message.
    Column("run_id", Serial, ForeignKey("runs.id")),
    # The latest message that was put to the run. Earlier context has been passed on already.
    Column("message", Text),
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", Serial, primary_key=True),
    # Channel, chat and the platform's id. The edits of a message share its key, with rising versions.
    Column("key", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("alias", Text, index=True),
    Column("address", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("body", Text, nullable=False),
    # Set before a plugin's command runs, so that a crash does not run it twice.
    Column("started", Boolean, nullable=False),
    Column("done", Boolean, nullable=False),
    Column("received_at", Double, nullable=False),
    Index("ix_inbox_key", "key", "version", unique=True),
    Index("ix_inbox_waiting", "done", "address", "id"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    # Random: the stem of each part's nonce and each button's data.
    Column("key", Text, nullable=False, index=True, unique=True),
    Column("address", Text, nullable=False),
    # Set if it is a run's own word, which takes the place of that conversation's preview.
    Column("run_id", Serial, ForeignKey("runs.id")),
    Column("body", Text, nullable=False),
    # Kept once a reply of several parts is under way, so that an upgrade cannot move the cuts.
    Column("parts", Text),
    Column("progress", Text),
    # waiting, sent, parked or dropped
    Column("state", Text, nullable=False),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
    Index("ix_outbox_state", "state", "address", "id"),
)

previews = Table(
    "previews",
    metadata,
    Column("address", Text, primary_key=True),
    Column("messages", Text, nullable=False),
)

accounts = Table(
    "accounts",
    metadata,
    # Channel and the platform's id, as in telegram:2
    Column("account", Text, primary_key=True),
    Column("person", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    # Without this, the account has access only while the config gives it to its person.
    Column("paired", Boolean, nullable=False),
)

codes = Table(
    "codes",
    metadata,
    Column("code", Text, primary_key=True),
    # pairing or link
    Column("purpose", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("shown_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

channels = Table(
    "channels",
    metadata,
    Column("name", Text, primary_key=True),
    Column("checkpoint", Double),
    Column("heard_at", Double),
    Column("trouble", Text),
)

# Chats whose id has changed. The config and the workspace may go on using the old one.
moves = Table(
    "moves",
    metadata,
    Column("new", Text, primary_key=True),
    Column("old", Text, nullable=False),
)
