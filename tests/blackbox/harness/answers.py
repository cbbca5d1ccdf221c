"""Requests that can be sent twice, and replies in a form in which two servers' can be compared.

Only two things are levelled: the order of applications, instances and metadata, which Eureka leaves open, and the
readings of each server's own clock. Field order and JSON types stay, and so does every other byte of XML.
"""

import dataclasses
import difflib
import json
import re
from typing import Any

from .client import Client, Reply

# A server fills in a missing dirty time. Those that the stream gives begin with 1700, and stay.
_SERVER_TIME = re.compile(r"(Timestamp\W+)(?!1700)\d{13}")
_XML_ENTRY = re.compile(r"\s*<[^/>][^>]*>[^<]*</[^>]*>")


@dataclasses.dataclass
class Call:
    method: str
    path: str
    body: object = None
    headers: dict[str, str] = dataclasses.field(default_factory=dict)

    def send(self, client: Client) -> Reply:
        return client.request(self.method, self.path, self.body, self.headers)


@dataclasses.dataclass(frozen=True)
class Answer:
    status: int
    media_type: str
    gzipped: bool
    body: str

    @classmethod
    def of(cls, reply: Reply) -> "Answer":
        media_type = reply.headers.get_content_type() if reply.body else ""
        level = {"{": _level_json, "<": _level_xml}.get(reply.text[:1], str)
        body = _SERVER_TIME.sub(r"\1TIME", level(reply.text))
        return cls(reply.status, media_type, reply.headers["Content-Encoding"] == "gzip", body)

    def but(self, **changes: Any) -> "Answer":
        return dataclasses.replace(self, **changes)

    def replacing(self, pattern: str, replacement: str) -> "Answer":
        return self.but(body=re.sub(pattern, replacement, self.body))

    def diff(self, other: "Answer") -> str:
        return "\n".join(list(difflib.unified_diff(self._lines(), other._lines(), n=2, lineterm=""))[2:30])

    def _lines(self) -> list[str]:
        return [f"{self.status} {self.media_type} gzipped={self.gzipped}", *re.split(r"\n|(?<=>)(?=<[^/])", self.body)]


def _in_order(texts: list[str]) -> list[str]:
    return sorted(texts, key=lambda text: _SERVER_TIME.sub("", text))


def _level_json(text: str) -> str:
    def level(members: dict[str, Any]) -> dict[str, Any]:
        for name, value in members.items():
            if name == "metadata":
                members[name] = dict(sorted(value.items()))
            elif isinstance(value, list):
                members[name] = [json.loads(item) for item in _in_order([json.dumps(item) for item in value])]
        return members

    return json.dumps(json.loads(text, object_hook=level), indent=1)


def _level_xml(text: str) -> str:
    text = re.sub(f"(?<=<metadata>)(?:{_XML_ENTRY.pattern})+", lambda run: _sorted_run(_XML_ENTRY, run), text)
    for name in ("instance", "application"):
        item = re.compile(rf"\s*<{name}>.*?</{name}>", re.DOTALL)
        text = re.sub(f"(?s)(?:{item.pattern})+", lambda run, item=item: _sorted_run(item, run), text)
    return text


def _sorted_run(item: re.Pattern[str], run: re.Match[str]) -> str:
    return "".join(_in_order(item.findall(run[0])))
