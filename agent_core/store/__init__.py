"""The store. Everything is a row here before it is an action."""

from .database import Record, Store, Transaction
from .packing import pack, unpack

__all__ = ["Record", "Store", "Transaction", "pack", "unpack"]
