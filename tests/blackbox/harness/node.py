"""A musterd process."""

import signal
from contextlib import suppress
from pathlib import Path

from .server import Server
from .waiting import eventually


class Node(Server):
    clean_exits = (0,)

    def is_ready(self) -> bool:
        status = self.client.get("/actuator/health/readiness").status
        # A configuration can move the health routes to another port or path.
        return status == 200 or (status in (401, 404) and self.client.get("/eureka/apps").status != 503)

    def wait_for_peers(self, count: int) -> None:
        """A node may be ready before it has greeted every URL on its list, its own among them."""

        def all_up() -> bool:
            return [peer["state"] for peer in self.client.get_json("/muster/v1/cluster")["peers"]] == ["up"] * count

        self.wait_until(all_up)

    def log(self) -> str:
        """With all that the node has logged so far, which a thread of its own writes."""
        eventually(lambda: not self._is_writing_log(), interval=0.001)
        return super().log()

    def _is_writing_log(self) -> bool:
        with suppress(OSError):  # a thread has ended
            threads = Path(f"/proc/{self.pid}/task").glob("*/stat") if self.running else []
            return any(" (log) R " in (stat := each.read_text()) or " (log) D " in stat for each in threads)
        return self.running

    def reload(self) -> None:
        """Sends SIGHUP; the test waits for the effect that it expects."""
        self.send_signal(signal.SIGHUP)
