"""A caller that a test moves by hand: it keeps a copy of the registry as Eureka's Java client does."""

from collections import Counter
from http.cookies import SimpleCookie

from .client import Client
from .instances import Instance, id_of


class Poller:
    """`segments` go after /eureka/, with a final slash. Like a real cookie jar, it ignores ports."""

    def __init__(self, client: Client, segments: str = "", *, agent: str = "poller", cookies: bool = True) -> None:
        self.client = client
        self.segments = segments
        self.agent = agent
        self.keeps_cookies = cookies
        self.cookie: str | None = None
        self.copy: dict[str, Instance] = {}

    def get(self, path: str, *, keep_cookie: bool = True) -> dict:
        headers = {"User-Agent": self.agent} | ({"Cookie": f"muster-caller={self.cookie}"} if self.cookie else {})
        reply = self.client.get(f"/eureka/{self.segments}{path}", headers=headers).expect(200)
        # A node notes a reply after it has left, and before it reads the connection's next request.
        self.client.get("/actuator/health/liveness")
        if self.keeps_cookies and keep_cookie and reply.headers["Set-Cookie"]:
            self.cookie = SimpleCookie(reply.headers["Set-Cookie"])["muster-caller"].value
        return reply.json()["applications"]

    def fetch(self) -> "Poller":
        self.copy = {id_of(each): each for app in self.get("apps/")["application"] for each in app["instance"]}
        return self

    def poll(self) -> list[str]:
        """Applies one delta, checks its hash, and returns the ids that it had."""
        delta = self.get("apps/delta")
        changes = [each for app in delta["application"] for each in app["instance"]]
        for change in changes:
            self.copy[id_of(change)] = change
            if change["actionType"] == "DELETED":
                del self.copy[id_of(change)]
        counts = Counter(each["status"] for each in self.copy.values())
        assert delta["apps__hashcode"] == "".join(f"{status}_{counts[status]}_" for status in sorted(counts))
        return [id_of(change) for change in changes]

    def settle(self) -> "Poller":
        """Fetches, and polls until the node knows it by its cookie. A live caller would be held."""
        self.fetch().poll()
        self.poll()
        return self
