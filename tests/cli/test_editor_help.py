"""Help at the keyboard: the config's JSON Schema, the list of examples, and shell completion."""

import json
import os
import re
import shlex
import subprocess

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from simstudy.api.locating import read_study
from simstudy.core.errors import InputError
from tests.support.lab import CONFIGS, EXAMPLES, SIMSTUDY, STUDY

MEAN = {"kind": "mean", "of": "x"}


@pytest.fixture
def schema(lab):
    return json.loads(lab.cli("schema").stdout)


def test_every_config_fits_the_schema(schema):
    Draft7Validator.check_schema(schema)
    configs = list(CONFIGS.rglob("*.yaml"))
    assert configs
    for config in configs:
        Draft7Validator(schema).validate(YAML(typ="safe", pure=True).load(config))


def test_every_key_has_a_description(schema):
    parts = {"Study": schema, **schema["$defs"]}
    assert {"Method", "Plot", "Performance"} <= parts.keys()
    for name, part in parts.items():
        for key, described in part["properties"].items():
            assert described.get("description", "").endswith("."), (name, key)


@pytest.mark.parametrize(
    "mistake",
    [
        {"replicats": 10},
        {"seed": -1},
        {"replicates": "many"},
        {"replicates": {"until": {"mean": 0.01}}},
        {"factors": {"n": 5}},
        {"methods": {}},
        {"methods": {"A": {"use": "study.py:mean", "width": {}}}},
        {"report": [{"kind": "maen", "of": "x"}]},
        {"report": [{"kind": "mean"}]},
        {"report": [MEAN | {"baseline": "A"}]},
        {"report": [MEAN | {"plot": "pie"}]},
    ],
    ids=str,
)
def test_the_schema_refuses_a_mistake_that_simstudy_refuses(lab, schema, mistake):
    assert Draft7Validator(schema).is_valid(STUDY | {"report": [MEAN]})
    assert not Draft7Validator(schema).is_valid(STUDY | mistake)
    with pytest.raises(InputError):
        config = read_study(STUDY | mistake)
        config.document.refuse(config.problems)


@pytest.mark.parametrize(
    ("arguments", "config"),
    [
        (["mine"], "mine.yaml"),
        (["sub/mine", "--from", "table1"], "sub/mine.yaml"),
        (["mine", "--from", "paper"], "mine/cohort.yaml"),
    ],
)
def test_a_new_config_names_the_schema_beside_it(lab, schema, arguments, config):
    lab.cli("new", *arguments)
    path = lab.path / config
    named = re.match(r"# yaml-language-server: \$schema=(.+)\n", path.read_text("utf-8"))[1]
    assert json.loads((path.parent / named).read_text("utf-8")) == schema


def test_a_second_new_in_the_folder_copies_the_same_study(lab):
    lab.cli("new", "first")
    lab.cli("new", "ttest")
    assert read_study(lab.path / "ttest.yaml").study == read_study(EXAMPLES / "ttest.yaml").study


def test_the_help_of_new_gives_each_example_a_line(lab):
    shown = lab.cli("new", "--help").stdout
    for config in [*CONFIGS.glob("*.yaml"), *EXAMPLES.glob("*.yaml"), EXAMPLES / "paper"]:
        assert re.search(rf"^  {config.stem}  +\w", shown, re.MULTILINE), config


@pytest.mark.linux
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rep", ["replay", "report"]),
        ("run mine.yaml --ret", ["--retry-failed"]),
        ("new mine --from co", ["coverage", "cox", "consistency"]),
    ],
)
def test_bash_completes_commands_flags_and_examples(typed, offered):
    words = ["simstudy", *typed.split()]
    script = f"""
        eval "$(_SIMSTUDY_COMPLETE=bash_source simstudy)"
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _simstudy_completion simstudy
        echo "${{COMPREPLY[@]}}"
    """
    path = os.pathsep.join([os.path.dirname(SIMSTUDY), os.environ["PATH"]])  # noqa: PTH120
    shown = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})
    assert shown.decode().split() == offered
