"""Importing aiogram in a tenth of the time and memory.

aiogram builds the validators of some 600 pydantic models as it is imported, and has no switch for that.
Ferryman uses a dozen of them. This puts the building off until each is first used. It leans on a private
keyword of pydantic's, so with any other versions than the tested ones the import is an ordinary one.
"""

import importlib
import sys
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

TESTED = {"aiogram": "3.31.", "pydantic": "2.13."}


def import_aiogram() -> None:
    """No other thread may define a pydantic model meanwhile."""
    if "aiogram" in sys.modules or not all(version(name).startswith(tested) for name, tested in TESTED.items()):
        return
    rebuild = vars(BaseModel)["model_rebuild"]

    def put_off(model: type[BaseModel], **options: Any) -> bool | None:
        if "_types_namespace" not in options or not model.__module__.startswith("aiogram.types"):
            return rebuild.__func__(model, **options)
        # The names that aiogram offers now must be found again when the model is built.
        names = vars(sys.modules[model.__module__])
        names.update(options["_types_namespace"] | names)
        return None

    BaseModel.model_rebuild = classmethod(put_off)  # pyright: ignore[reportAttributeAccessIssue]
    BaseModel.model_config["defer_build"] = True
    try:
        importlib.import_module("aiogram")
    finally:
        BaseModel.model_rebuild = rebuild
        del BaseModel.model_config["defer_build"]
