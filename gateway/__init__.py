"""Wires the rest together: inbox, access, routing, chat commands, outbox, HTTP and the CLI."""
