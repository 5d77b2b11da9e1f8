"""Imports point one way, and what is not used is not loaded."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "gateway": {"channels", "workers", "agent_core", "plugins", "config"},
    "channels": {"plugins", "config"},
    "workers": {"agent_core", "plugins", "config"},
    "agent_core": {"plugins", "config"},
    "plugins": {"config"},
    "config": set(),
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_down_only(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert " ferryman" not in ast.unparse(node), f"{path} must use relative imports"
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                imported |= {node.module.partition(".")[0]} if node.module else {each.name for each in node.names}
    assert imported <= MAY_IMPORT[package]
    assert imported or package == "config"


async def test_a_channel_that_is_not_set_up_is_never_imported(ferryman, slack):
    ferryman.env["PYTHONPROFILEIMPORTTIME"] = "1"
    ferryman.connect(slack)
    await ferryman.start(slack)
    loaded = {line.rpartition("|")[2].strip() for line in ferryman.log.splitlines()}
    assert loaded & {"slack_bolt", "aiogram", "discord"} == {"slack_bolt"}


def test_every_aiogram_model_still_builds_after_the_quick_import():
    script = """
from ferryman.channels.telegram.quick_import import import_aiogram
import pydantic, sys
before = dict(pydantic.BaseModel.model_config), vars(pydantic.BaseModel)["model_rebuild"]
import_aiogram()
assert "aiogram" in sys.modules, "the installed aiogram or pydantic is not the tested one"
assert before == (dict(pydantic.BaseModel.model_config), vars(pydantic.BaseModel)["model_rebuild"])
import aiogram
names = vars(aiogram.types) | vars(aiogram.methods)
models = [each for each in names.values() if hasattr(each, "model_rebuild")]
for model in models:
    model.model_rebuild()
print(sum(model.__pydantic_complete__ for model in models), len(models))
"""
    built, total = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert int(built) == int(total) > 500
