"""A real nginx in front of nodes, set up as the manual says."""

from .client import Client
from .consumers import manual_file
from .lab import Lab
from .paths import debian_program
from .ports import is_listening
from .process import Process
from .server import Server

MAIN = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; fastcgi_temp_path fastcgi; proxy_temp_path proxy; scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include muster.conf;
}
"""


class Nginx(Process):
    """`client` reaches the nodes under the path prefix, with their login."""

    def __init__(self, lab: Lab, first: Server, second: Server | None = None) -> None:
        directory = lab.subdirectory("nginx")
        super().__init__(
            directory, [debian_program("nginx", "nginx"), "-e", "stderr", "-p", directory, "-c", "nginx.conf"]
        )
        self.client = Client(lab.port(), context_path="/registry", login=first.client.login)
        ports = {8000: self.client.port, 8761: first.port, 8762: (second or first).port}
        self.write("muster.conf", manual_file("/etc/nginx/conf.d/muster.conf", ports))
        self.write("nginx.conf", MAIN)
        lab.adopt(self).launch()
        lab.callback(self.client.close)
        self.wait_until(lambda: is_listening(self.client.port))
