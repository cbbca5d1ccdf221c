"""Holds the OpenAPI document against real replies. tests/unit/openapi_test.c holds it against the route table."""

import json
import re

import openapi_spec_validator
from openapi_schema_validator import OAS30Validator

from harness import ROOT, eventually, instance

DOCUMENT = json.loads((ROOT / "src/api/openapi.json").read_text())
JSON = "application/json"


def resolved(part):
    """With each reference replaced by its target, and each `allOf` by one object."""
    if isinstance(part, list):
        return [resolved(each) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        *_, kind, name = part["$ref"].split("/")
        return resolved(DOCUMENT["components"][kind][name])
    if "allOf" in part:
        base, more = resolved(part["allOf"])
        return base | {
            "required": base["required"] + more["required"],
            "properties": base["properties"] | more["properties"],
        }
    return {name: resolved(value) for name, value in part.items()}


def closed(schema):
    """A member that the document does not mention is an error here, although clients must allow for new ones."""
    if not isinstance(schema, dict):
        return schema
    return {name: closed(value) for name, value in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema else {}
    )


def reads(*tags):
    """Each such GET: the path with its examples filled in, and the operation."""
    for path, item in resolved(DOCUMENT["paths"]).items():
        if "get" in item and item["get"]["tags"][0] in tags:
            yield path.format(**{each["name"]: each["example"] for each in item.get("parameters", [])}), item["get"]


def check(reply, operation):
    """Returns whether there was a JSON body to check."""
    schema = operation["responses"][str(reply.status)].get("content", {}).get(JSON, {}).get("schema")
    if schema:
        OAS30Validator(closed(schema)).validate(reply.json())
    return schema is not None


def test_the_served_document_is_valid_openapi(client):
    assert client.get_json("/muster/v1/openapi.json") == DOCUMENT
    openapi_spec_validator.validate(DOCUMENT)


def test_every_reply_has_the_documented_shape(lab):
    client = lab.cluster(2, "--management.endpoint.health.probes.add-additional-paths=true")[0].client
    operations = dict(reads("muster", "eureka", "monitoring"))
    cursor = client.get_json("/muster/v1/watch")["cursor"]
    orders = instance("ORDERS", "orders-1", metadata={"zone": "a"}, healthCheckUrl="http://h.test/")
    gone = instance("GONE")
    for document in (orders, gone):
        client.register(document).expect(204)
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    client.cancel(gone).expect(200)
    rule = {"match": {"app": "orders", "metadata": {"zone": "a"}}, "metadata": {"weight": "1"}, "reason": "a trial"}
    put = resolved(DOCUMENT["paths"]["/muster/v1/rules/{rule}"]["put"])
    assert check(client.request("PUT", "/muster/v1/rules/canary", rule).expect(200), put)
    eventually(lambda: client.get_json("/muster/v1/cluster")["peers"][0]["state"] == "up")

    unchecked = {path for path, each in operations.items() if not check(client.get(path).expect(200), each)}
    assert unchecked == {"/metrics", "/actuator/prometheus"}
    for query, status in ((f"cursor={cursor}", 200), (f"cursor={cursor}99999", 410), ("wait=x", 400)):
        assert check(client.get(f"/muster/v1/watch?{query}").expect(status), operations["/muster/v1/watch"])


def test_the_documented_parameters_are_those_that_a_route_takes(client):
    documented = {
        path: {each["name"] for each in operation["parameters"] if each["in"] == "query"}
        for path, operation in reads("muster")
        if "parameters" in operation
    }
    assert len(documented) >= 4
    for path, names in documented.items():
        error = client.get(f"{path}?bogus=1").expect(400).json()["error"]
        assert set(error.partition("this route takes ")[2].replace(".KEY", "").split(", ")) == names, path


def test_the_manual_names_each_of_musters_own_routes():
    manual = re.findall(r"^\| `(GET|POST|PUT|DELETE) ([^`]+)`", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert {(method.lower(), f"/muster/v1/{route}") for method, route in manual} == {
        (method, path)
        for path, item in DOCUMENT["paths"].items()
        for method in item
        if path.startswith("/muster/") and method != "parameters"
    }
