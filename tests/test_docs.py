"""The manual covers the product, and its links and examples work."""

import re
import subprocess
import sys
from pathlib import Path

import typer.main

from intraop import Settings
from intraop.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


def keys(section):
    for name, field in section.model_fields.items():
        yield name
        if hasattr(field.annotation, "model_fields"):
            yield from keys(field.annotation)


def commands(group, words=("intraop",)):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join([*words, name]), command


def test_every_setting_is_documented():
    assert not [key for key in keys(Settings) if not re.search(rf"[`.\[\n]{key}\b", MANUAL)]


def test_every_command_and_option_is_documented():
    lacking = []
    for words, command in commands(typer.main.get_command(app)):
        options = [p.opts + p.secondary_opts for p in command.params if p.opts[0].startswith("-")]
        lacking += [words] * (words not in MANUAL)
        lacking += [f"{words} {o[0]}" for o in options if not any(x in MANUAL for x in o)]
    assert not lacking


def test_every_command_is_in_the_table_of_speeds():
    table = (ROOT / "docs/benchmarks.md").read_text("utf-8")
    names = [words.removeprefix("intraop ") for words, _ in commands(typer.main.get_command(app))]
    assert not [name for name in names if f"| `{name}` |" not in table]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_example_of_a_users_own_metric_runs():
    script = ROOT / "examples" / "own_metric.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.count("fixation_s") == 3


def test_the_example_of_annotations_runs(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "annotations.py", tmp_path], check=True)
    assert any(tmp_path.rglob("equivalence.csv"))
