"""A musterd process."""

import signal

from .server import Server


class Node(Server):
    clean_exits = (0,)

    def is_ready(self) -> bool:
        status = self.client.get("/actuator/health/readiness").status
        # A configuration can move the health routes to another port or path.
        return status == 200 or (status in (401, 404) and self.client.get("/eureka/apps").status != 503)

    def reload(self) -> None:
        """Sends SIGHUP; the test waits for the effect that it expects."""
        self.send_signal(signal.SIGHUP)
