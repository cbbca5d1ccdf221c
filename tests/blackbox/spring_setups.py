"""Seeded set-ups of a Spring application: files, profiles, imports, variables and flags, in many spellings."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field

METADATA = "eureka.instance.metadata-map"
#: The keys that are compared, and what Spring binds each as.
TYPES = {
    "eureka.datacenter": "text",
    "eureka.instance.instance-id": "text",
    "eureka.instance.virtual-host-name": "text",
    "eureka.instance.secure-port": "int",
    "eureka.server.enable-self-preservation": "bool",
    "eureka.server.rate-limiter-privileged-clients": "list",
    METADATA: "map",
}
#: Muster lets a bad value pass if it is never used.
ALL_IN_USE = ["--spring.application.name=registry", "--eureka.server.rate-limiter-enabled=true"]

PROFILES = ["dev", "prod", "eu", "default"]
CONDITIONS = [*PROFILES, "!dev", "dev & eu", "prod | eu", "dev,prod", "!(prod & eu)"]
PLATFORMS = ["kubernetes", "cloud-foundry", "heroku", "none", "nomad", "sap", "aws-ecs"]
PLATFORM_VARIABLES = [
    {"KUBERNETES_SERVICE_HOST": "a"},
    {"KUBERNETES_SERVICE_HOST": "a", "KUBERNETES_SERVICE_PORT": "1"},
    {"DB_SERVICE_HOST": "a", "DB_SERVICE_PORT": "1"},
    {"VCAP_APPLICATION": '{"name":"cf","uris":["u0","u1"]}'},
    {"VCAP_SERVICES": '{"x":[{"name":"db","credentials":{"user":"ann"}}]}', "DYNO": "1"},
    {"DYNO": "1"},
    {"NOMAD_ALLOC_ID": "1"},
    {"HC_LANDSCAPE": "1"},
    {"AWS_EXECUTION_ENV": "AWS_ECS_FARGATE"},
]
PLACEHOLDERS = [
    *["${my-word:none}", "${myWord:none}", "${MY_WORD:none}", "${my-list[1]:none}", "${absent:${my-word:deep}}"],
    *["${vcap.application.name:none}", "${vcap.application.uris[1]:none}", "${vcap.services.db.credentials.user:none}"],
]
YAML_SCALARS = ["0123", "1_000", "1.10", "0x1F", "12:30", "OFF", "~", "1e3", "2001-01-01", "+1", "1:30.5", ".inf", "{}"]
DIRECTORIES = ["", "config/", "config/a/", "config/.b/", "etc/"]
IMPORTS = [
    *["one.yml", "two.properties", "file:one.yml", "file:./two.properties", "file:etc/three.yml", "file:etc/"],
    *["file:four[.yml]", "file:five.env[extension=.properties]", "file:two.properties[encoding=utf-8]"],
    *["file:five.env[encoding=utf-8][.properties]", "file:one.yml;file:etc/three.yml", "file:config/*/one.yml"],
    *["configtree:tree/", "configtree:trees/*/", "env:INLINE", "env:INLINE_YAML[.yml]", "file:${my-word:one}.yml"],
]
REQUIRED_IMPORTS = ["file:one.yml", "file:./two.properties", "env:INLINE", "configtree:tree/", "file:absent/"]
IMPORTED_FILES = [
    *["one.yml", "two.properties", "etc/three.yml", "etc/one.yml", "config/one.yml", "config/a/one.yml", "four"],
    *["five.env", "one-dev.yml", "one-prod.yml", "two-dev.properties", "etc/three-eu.yml", "four-dev", "five.env-prod"],
]

SPELLINGS: list[Callable[[str], str]] = [
    str,
    lambda key: re.sub("-(.)", lambda dash: dash[1].upper(), key),
    lambda key: key.replace("-", "_"),
]

Value = str | list[str]


class Bare(str):
    """Written without quotes in YAML."""


@dataclass
class Setup:
    files: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)  # -Dname=value
    arguments: list[str] = field(default_factory=lambda: list(ALL_IN_USE))


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.count = 0
        self.spell = SPELLINGS[0]

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def some(self, items: list[str], most: int) -> list[str]:
        return self.random.choices(items, k=self.random.randint(1, most))

    def value(self, kind: str) -> Value:
        """Most values are unique, so that a result tells which source won."""
        self.count += 1
        if kind == "int":
            return self.random.choice([str(self.count)] * 20 + [f" {self.count} ", hex(self.count), "${absent:7}"])
        if kind == "bool":
            return self.random.choice(["true", "false", "ON", "no"] * 50 + ["flase"])
        if kind == "list":
            return [f"v{self.count}{letter}" for letter in "abc"[: self.random.randint(1, 3)]]
        return f"v{self.count}" + self.random.choice(["", "", "", "é", self.random.choice(PLACEHOLDERS)])

    def settings(self, share: float = 0.4) -> dict[str, Value]:
        chosen = {key: self.value(kind) for key, kind in TYPES.items() if kind != "map" and self.chance(share)}
        chosen |= {f"{METADATA}.k{n}": self.value("text") for n in range(8) if self.chance(share)}
        if self.chance(0.1):
            chosen["my-word"] = self.random.choice(["one", "other"])
        if self.chance(0.1):
            chosen["my-list"] = self.value("list")
        return chosen

    def imports(self) -> list[str]:
        return self.some([f"optional:{place}" for place in IMPORTS] * 3 + REQUIRED_IMPORTS, 3)

    def choices(self, share: float) -> dict[str, Value]:
        names = ["active", "include", "default", "group.prod", "group.default"]
        chosen: dict[str, Value] = {
            f"spring.profiles.{name}": self.some(PROFILES, 2)
            for name in names
            if self.chance(share if name == "active" else share / 3)
        }
        if self.chance(share / 4):
            chosen["spring.main.cloud-platform"] = self.random.choice([*PLATFORMS, "CLOUD_FOUNDRY"])
        return chosen

    def document(self, may_choose: bool, first: bool) -> dict[str, Value]:
        settings = self.settings()
        if self.chance(0.25):
            settings["spring.config.import"] = self.imports()
        if not first and self.chance(0.6):
            settings["spring.config.activate.on-profile"] = self.random.choice(CONDITIONS)
        elif not first and self.chance(0.6):
            settings["spring.config.activate.on-cloud-platform"] = self.random.choice(PLATFORMS)
        elif may_choose:
            settings |= self.choices(0.3)
        if may_choose and self.chance(0.03):
            settings["spring.profiles.active"] = self.some(PROFILES, 2)
        return settings

    def flatten(self, settings: dict[str, Value], form: str) -> list[tuple[str, str]]:
        """A list is joined with commas, or written item by item in any order, with each index in `form`."""
        pairs = []
        for key, value in settings.items():
            if isinstance(value, str):
                pairs.append((key, value))
            elif (index := self.random.choice(["", form] if form != ".{}" or ".group." not in key else [""])) == "":
                pairs.append((key, ",".join(value)))
            else:
                pairs += [(key + index.format(n), item) for n, item in enumerate(value)]
        self.random.shuffle(pairs)
        return pairs

    def respell(self, settings: dict[str, Value]) -> dict[str, Value]:
        return {self.spell(key): value for key, value in settings.items()}

    def properties(self, documents: list[dict[str, Value]]) -> str:
        form = self.random.choice(["[{}]", "[{}]", ".{}"])

        def lines(settings: dict[str, Value]) -> str:
            pairs = self.flatten(self.respell(settings), form)
            return "".join(f"{key}{self.random.choice(['=', ' = ', ': ', ' '])}{value}\n" for key, value in pairs)

        separator = self.random.choice(["#---\n"] * 12 + ["!---\n", "# a\n#---\n", "#---\n\n# a\n", "# a\n\n#--- \n"])
        return separator.join(map(lines, documents))

    def yaml(self, documents: list[dict[str, Value]]) -> str:
        def lines(settings: dict[str, Value]) -> str:
            if self.chance(0.2):
                settings = {**settings, "eureka.instance.instance-id": Bare(self.random.choice(YAML_SCALARS))}
            return "".join(
                f"{key}: {value if isinstance(value, Bare) else json.dumps(value, ensure_ascii=False)}\n"
                for key, value in self.respell(settings).items()
            )

        return "---\n".join(map(lines, documents))

    def file(self, name: str, may_choose: bool = False) -> str:
        self.spell = self.random.choice(SPELLINGS)
        documents = [self.document(may_choose, n == 0) for n in range(self.random.randint(1, 3))]
        return self.properties(documents) if "properties" in name or ".env" in name else self.yaml(documents)

    def files(self) -> dict[str, str]:
        files = {name: self.file(name) for name in IMPORTED_FILES if self.chance(0.7)}
        for _ in range(self.random.randint(1, 8)):
            stem = self.random.choice(["application"] * 5 + ["registry"])
            suffix = self.random.choice(["", "", "", *(f"-{profile}" for profile in PROFILES)])
            name = self.random.choice(DIRECTORIES[:2] + DIRECTORIES) + stem + suffix
            name += self.random.choice([".yml", ".yaml", ".properties"])
            files[name] = self.file(name, may_choose=suffix == "" and not name.startswith("etc/"))
        for tree in ("tree", "trees/a", "trees/b"):
            for key, value in self.flatten(self.settings(0.2), ""):
                files[f"{tree}/{key.replace('.', '/', self.random.randint(0, 1))}"] = value + "\n"
        return files

    def overrides(self) -> dict[str, Value]:
        settings = self.settings(0.08) | self.choices(0.2)
        if self.chance(0.005):
            settings["spring.profiles.include"] = self.random.choice(["@profile@", "-x", "dev,a b"])
        if self.chance(0.1):
            settings["spring.config.import"] = self.imports()
        for key in ("location", "additional-location"):
            if self.chance(0.05):
                places = ["optional:file:etc/", "optional:./;optional:etc/", "optional:application.yml", "config/"]
                settings[f"spring.config.{key}"] = self.some(places, 2)
        if self.chance(0.04):
            settings["spring.config.name"] = self.some(["application", "registry"], 2)
        if self.chance(0.04):
            settings["spring.config.on-not-found"] = self.random.choice(["ignore", "IGNORE", "fail"])
        return settings

    def variables(self) -> dict[str, str]:
        variables = dict(self.random.choice(PLATFORM_VARIABLES)) if self.chance(0.5) else {}
        indexed = self.random.choice(["", "_"])  # one list does not mix the two spellings
        for dash in self.random.sample(["", "_"], self.random.randint(1, 2)):
            # Spring takes a map's variable with `_` for a dash only if a file has that key. Muster always does.
            chosen = {key.replace(METADATA, METADATA.replace("-", "")): each for key, each in self.overrides().items()}
            named = {key.replace(".", "_").replace("-", dash).upper(): each for key, each in chosen.items()}
            variables |= dict(self.flatten(named, "_{}" if dash == indexed else ""))
        if self.chance(0.2):
            variables["SPRING_APPLICATION_JSON"] = json.dumps(self.overrides() | self.emptied())
        if self.chance(0.7):
            variables |= {"INLINE": self.file(".properties"), "INLINE_YAML": self.file(".yml")}
        return variables

    def emptied(self) -> dict[str, object]:
        return {"eureka.instance.instance-id": self.random.choice([None, {}, []])} if self.chance(0.3) else {}

    def setup(self) -> Setup:
        setup = Setup(self.files(), self.variables())
        if self.chance(0.3):
            setup.options = dict(self.flatten(self.overrides(), "[{}]"))
        setup.arguments += [f"--{key}={value}" for key, value in self.flatten(self.respell(self.overrides()), "[{}]")]
        return setup
