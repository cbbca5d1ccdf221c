"""What the manual links to and names is there."""

import re
import subprocess

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def found(pattern, flags=0):
    """Each page and match."""
    matches = [(page, match) for page in PAGES for match in re.findall(pattern, page.read_text(), flags)]
    assert matches
    return matches


def anchors(page):
    prose = re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page, (path, anchor) in found(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)"):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]+\.md)", PAGES[0].read_text())}
    assert linked == set(PAGES[1:])


def test_every_file_that_is_named_exists():
    paths = found(r"(?<![\w/.-])((?:conf|docs|include|scripts|src|systemd|tests)/[\w./*-]*[\w/])")
    missing = [
        (page.name, path) for page, path in paths if not re.search("AREA|NAME", path) and not any(ROOT.glob(path))
    ]
    assert missing == []


def test_every_make_target_that_is_named_exists():
    rules = subprocess.run(
        ["make", "--print-data-base", "--dry-run", "clean"], cwd=ROOT, capture_output=True, check=True
    )
    targets = set(re.findall(r"(?m)^([\w-]+):", rules.stdout.decode()))
    commands = found(r"(?:`|^    )(?:sudo )?make ([^`#&\n]*)", re.MULTILINE)
    words = [(page.name, word) for page, command in commands for word in re.sub("'.*'", "", command).split()]
    assert [(name, word) for name, word in words if re.fullmatch("[a-z][a-z-]*", word) and word not in targets] == []


def test_every_setting_that_is_named_is_known(lab):
    names = found(r"(?:`|--)((?:muster|eureka|server|management|logging)(?:\.[A-Za-z-]+)+)(?=[`=:])")
    names = {name for _, name in names if not name.startswith("muster.db")}
    checked = lab.run("musterd", "--check-config", *(f"--{name}=" for name in sorted(names)))
    assert re.findall(r"(\S+): unknown key", checked.stdout) == []
