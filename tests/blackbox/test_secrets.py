"""No password or key comes out of the program, whatever goes wrong."""

import base64
import re

import pytest

from harness import eventually, instance
from harness.certificates import STORE_PASSWORD
from harness.guarding import HASH, peers_of, reload

#: Every password here holds it, in a part that no escaping changes.
MARK = "hush"
ADMIN = ("boss", f"{MARK}-admin")


def assert_silent(output, *more):
    for secret in (MARK, HASH[-31:], base64.b64encode(":".join(ADMIN).encode()).decode(), *more):
        assert secret not in output, next(line for line in output.splitlines() if secret in line)


def test_a_running_node_shows_no_secret_on_any_route_or_in_its_log(lab):
    identity = lab.authority().issue()
    other = lab.node(tls=identity, login=("link", f"{MARK}/p@ss"))
    refusing = other.client.using(login=("link", f"{MARK}-wrong"), host="localhost").url("/eureka/")
    absent = f"https://link:{MARK}-absent@127.0.0.1:{lab.port()}/eureka/"
    settings = f"""
spring.application.name: registry
logging.level.root: debug
muster.state-dir: state
muster.users:
  plain: {{role: read, password: {MARK}-plain}}
  hashed: {{role: read, password: "{HASH}"}}
  filed: {{role: read, password-file: word}}
server.ssl: {{key-store: {identity.key_store}, key-store-password: {STORE_PASSWORD}}}
server.ssl.trust-certificate: {identity.authority.certificate}
eureka.server.remote-region-urls-with-name.far: {absent}
spring.datasource.password: {MARK}-unknown-key
"""
    files = {"application.yml": settings, "word": f"{MARK}-file"}
    node = lab.node(files=files, peers=[other.service_url, refusing, absent], login=ADMIN, start=False)
    node.client.tls = other.client.tls
    node.start()
    client = node.client
    client.register(instance("X", "x")).expect(204)
    eventually(lambda: sum(bool(peer["lastError"]) for peer in peers_of(node)) == 2)

    replies = [client.using(login=(name, f"{MARK}-guess")).get("/eureka/apps").expect(401) for name in ("plain", MARK)]
    replies.append(client.using(login=None).get(f"https://boss:{ADMIN[1]}@registry.test/eureka/apps").expect(401))
    for template, operations in client.get_json("/muster/v1/openapi.json")["paths"].items():
        if "get" in operations:
            replies += [client.get(re.sub(r"{\w+}", "x", template), accept) for accept in ("application/json", "*/*")]
    assert reload(node) == "reloaded the settings"
    node.write("application.yml", settings.replace(f"{MARK}-plain}}", f'"{MARK}-plain}}'))
    assert "failed" in reload(node)
    node.write("application.yml", settings)
    node.stop()

    flags = [word for word in node.arguments() if word.startswith("--")]
    printed = [lab.run("musterd", *flags, mode, cwd=node.directory) for mode in ("--print-config", "--check-config")]
    assert "spring.security.user.password=" in printed[0].stdout
    state = [path.read_bytes().decode("latin-1") for path in node.directory.glob("state/*")]
    shown = [f"{reply.headers}{reply.text}" for reply in replies] + [each.stdout + each.stderr for each in printed]
    output = "\n".join([node.log(), other.log(), *shown, *state])
    assert f"127.0.0.1:{other.port}/eureka/" in output
    assert_silent(output.replace("-store-password", ""), STORE_PASSWORD, identity.key.read_text().splitlines()[1])


MISTAKES = {
    "open quote": f'spring.security.user.password: "{MARK}',
    "alias": f"spring.security.user.password: *{MARK}",
    "tag": f"spring.security.user.password: !{MARK}",
    "braces": f"spring.security.user.password: '{{{MARK}}}x'",
    "bad hash": f"spring.security.user.password: '{{bcrypt}}{MARK}'",
    "other hash": f"spring.security.user.password: '{{MD5}}{MARK}'",
    "placeholder": f"spring.security.user.password: '{MARK}${{absent}}'",
    "no role": f"muster.users.ann.password: {MARK}",
    "misspelt": f"muster.users.ann: {{role: read, pasword: {MARK}}}",
    "scheme": f"eureka.client.service-url.defaultZone: ftp://ann:{MARK}@127.0.0.1:1/eureka/",
    "no scheme": f"eureka.client.service-url.defaultZone: ann:{MARK}@127.0.0.1:1/eureka/",
    "raw comma": f"eureka.client.service-url.defaultZone: http://ann:{MARK},{MARK}@127.0.0.1:1/eureka/",
    "raw slash": f"eureka.client.service-url.defaultZone: http://ann:{MARK}/{MARK}@127.0.0.1:1/eureka/",
    "wrong store password": f"server.ssl: {{key-store: application.yml, key-store-password: {MARK}}}",
    "inline key": f'server.ssl: {{certificate: application.yml, certificate-private-key: "-----BEGIN\\n{MARK}"}}',
}


@pytest.mark.parametrize("text", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_beside_a_secret_is_named_without_it(lab, text):
    (lab.directory / "application.yml").write_text(text)
    checked, printed = (lab.run("musterd", mode) for mode in ("--check-config", "--print-config"))
    assert checked.returncode == 2
    assert "error" in checked.stdout
    assert_silent(checked.stdout + checked.stderr + printed.stdout + printed.stderr)
