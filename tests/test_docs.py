"""The manual stays true: its examples run, its links lead somewhere, and its tables are complete."""

import json
import re
import shlex
import typing
from pathlib import Path

import pytest
import typer

from smartair import protocol
from smartair.cli.main import app
from smartair.errors import SmartairError
from smartair.rig.jobs import SurveyJob
from smartair.rig.settings import Rig
from smartair.sim.tunnel import Simulation
from tests.cli.test_commands import smartair  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(text, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [body for tag, body in fenced if re.fullmatch(language, tag)]


def commands(text):
    lines = "\n".join(blocks(text, "(?:sh|bash|console)?")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("smartair ")]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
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
    for name, *arguments in commands(text) + inline:
        if not name.startswith("-"):
            options = {option for each in known[name].params for option in (*each.opts, *each.secondary_opts)}
            assert {each for each in arguments if each.startswith("--")} <= options | {"--help"}, name


def test_the_examples_of_surveys_run(smartair, lab, monkeypatch):  # noqa: F811
    lab.start()
    monkeypatch.setenv("SMARTAIR_ENDPOINT", lab.endpoint)
    for command in commands(page("surveys.md")) + commands(page("service.md")):
        if command[0] == "submit":  # on a line of its region, which is quick
            job = Path(command[1])
            job.write_text(job.read_text().replace("upper_m = [0.3, 0.2, 0.4]", "upper_m = [0, 0.2, 0]"))
            assert smartair(*command, "--wait", "--json")["state"] == "finished"
        elif command[0] not in ("serve", "view"):
            assert smartair(*command)
    for example in blocks(page("surveys.md"), "python") + blocks(page("protocol.md"), "python"):
        exec(example, {})
    lab.shut_down()


def keys(model):
    for name, field in model.model_fields.items():
        yield name
        inner = [field.annotation]
        while inner:
            inner += typing.get_args(kind := inner.pop())
            if hasattr(kind, "model_fields") and isinstance(kind, type):
                yield from keys(kind)


@pytest.mark.parametrize(
    ("model", "name"), [(Rig, "rigs.md"), (Simulation, "rigs.md"), (SurveyJob, "surveys.md")]
)
def test_every_key_is_described(model, name):
    assert set(keys(model)) <= set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page(name)))))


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
