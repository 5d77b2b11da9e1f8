"""The public API for plugins."""

from .messages import Address, Attachment, Button, File, Inbound, Outbound, Part, Quote, Span

__all__ = ["Address", "Attachment", "Button", "File", "Inbound", "Outbound", "Part", "Quote", "Span"]
