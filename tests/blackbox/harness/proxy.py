"""A TCP link between two loopback ports that a test can break."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from .ports import LOOPBACK
from .server import Server


class Proxy:
    """Carries what is sent to `port` to a server. It affects only those who were given its URL: one way of a link."""

    def __init__(self, port: int, target: Server) -> None:
        self.port = port
        self.client = target.client.using(port=port)
        self.service_url = self.client.url("/eureka/")
        #: Both directions, since the start.
        self.bytes_carried = 0
        self._target_port = target.port
        self._is_cut = False
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._links: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        self._listener = self._loop.run_until_complete(asyncio.start_server(self._accept, LOOPBACK, port))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def cut(self) -> None:
        """Closes every connection, and new ones at once: the caller sees an error."""
        self._switch(is_cut=True, flow=self._flowing.set)

    def blackhole(self) -> None:
        """Holds every byte back: the caller sees silence. As in a network, what was held arrives after `heal`."""
        self._switch(is_cut=False, flow=self._flowing.clear)

    def heal(self) -> None:
        self._switch(is_cut=False, flow=self._flowing.set)

    def close(self) -> None:
        self.client.close()
        self._loop.call_soon_threadsafe(self._listener.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _switch(self, is_cut: bool, flow: Callable[[], None]) -> None:
        async def switch() -> None:
            self._is_cut = is_cut
            if is_cut:
                for link in self._links:
                    link.cancel()
                await asyncio.gather(*self._links, return_exceptions=True)
            flow()

        asyncio.run_coroutine_threadsafe(switch(), self._loop).result()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._is_cut:
            writer.transport.abort()
            return
        link = self._loop.create_task(self._link(reader, writer))
        self._links.add(link)
        link.add_done_callback(self._links.discard)
        link.add_done_callback(lambda _: writer.close())

    async def _link(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            await self._flowing.wait()
            target_reader, target_writer = await asyncio.open_connection(LOOPBACK, self._target_port)
            try:
                await asyncio.gather(self._carry(reader, target_writer), self._carry(target_reader, writer))
            finally:
                target_writer.close()

    async def _carry(self, source: asyncio.StreamReader, destination: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(1 << 16):
                await self._flowing.wait()
                self.bytes_carried += len(data)
                destination.write(data)
                await destination.drain()
        await self._flowing.wait()
        destination.close()
