"""The manual stays true: its links lead somewhere, and its tables are complete."""

import json
import re
import typing

import pytest
import typer

from smartair import protocol
from smartair.cli.main import app
from smartair.errors import SmartairError
from smartair.rig.campaign_job import CampaignJob, Changes
from smartair.rig.jobs import SurveyJob
from smartair.rig.settings import Rig
from smartair.sim.tunnel import Simulation
from tests.reader import PAGES, SHELL, blocks, commands, page


@pytest.mark.parametrize("path", PAGES.values(), ids=lambda path: path.name)
def test_links_and_commands_exist(path):
    text, known = path.read_text(), typer.main.get_command(app).commands
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    inline = [
        each.split() for each in re.findall(r"`smartair ([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.S))
    ]
    for name, *arguments in commands("".join(blocks(text, SHELL))) + inline:
        if not name.startswith("-"):
            options = {option for each in known[name].params for option in (*each.opts, *each.secondary_opts)}
            assert {each for each in arguments if each.startswith("--")} <= options | {"--help"}, name


def keys(model):
    for name, field in model.model_fields.items():
        yield name
        inner = [field.annotation]
        while inner:
            inner += typing.get_args(kind := inner.pop())
            if hasattr(kind, "model_fields") and isinstance(kind, type):
                yield from keys(kind)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Rig, "rigs.md"),
        (Simulation, "rigs.md"),
        (SurveyJob, "surveys.md"),
        (CampaignJob, "campaigns.md"),
        (Changes, "campaigns.md"),
    ],
)
def test_every_key_is_described(model, name):
    quoted = re.findall(r"`([^`]+)`", page(name).replace("```", "`"))
    assert set(keys(model)) <= set(re.findall(r"\w+", " ".join(quoted)))


def test_the_protocol_page_is_true(lab):
    text, common = page("protocol.md"), protocol.Command.model_fields.keys()
    rows = re.findall(r"^\| `(\w+)` \|(.*)\|(.*)\|$", text.partition("## Commands")[2], re.MULTILINE)
    assert [name for name, _, _ in rows] == list(protocol.COMMANDS)
    for name, arguments, _ in rows:
        fields = protocol.COMMANDS[name].model_fields
        documented = {key: not bracket for bracket, key in re.findall(r"(\[?)`(\w+)`", arguments)}
        assert documented == {key: fields[key].is_required() for key in fields.keys() - common}

    client = lab.start()
    examples = [json.loads(line) for line in blocks(text, "json")[0].splitlines()]
    for request, shown in zip(examples[::2], examples[1::2], strict=True):
        reply = lab.ask(request)
        assert (reply.keys(), reply["ok"]) == (shown.keys(), shown["ok"])
        assert reply.get("error", {}).get("code") == shown.get("error", {}).get("code")
    run = lab.ended(client.submit(lab.job(time_limit_s=1))["run"])
    results = [client.call(name) for name in ("hello", "status", "watch", "runs", "stop", "tare")]
    codes = [kind.code for kind in (SmartairError, *SmartairError.__subclasses__())]
    assert {*common - {"command"}, *run, *codes, *(key for each in results for key in each)} <= set(
        re.findall(r"`(\w+)`", text)
    )
