"""A certificate for 127.0.0.1 that is its own authority, for servers and clients alike."""

import subprocess

from tests.support.programs import require

REQUEST = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=tests"


class Certificates:
    def __init__(self, folder, name="IP:127.0.0.1"):
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        files = ["-keyout", self.key, "-out", self.certificate]
        subprocess.run(
            [require("openssl"), *REQUEST.split(), "-addext", f"subjectAltName={name}", *files],
            check=True,
            capture_output=True,
        )
        self.client_options = {
            "ssl_ca_certs": str(self.certificate),
            "ssl_certfile": str(self.certificate),
            "ssl_keyfile": str(self.key),
        }

    def server_lines(self, port):
        return [
            "port 0",
            f"tls-port {port}",
            f'tls-cert-file "{self.certificate}"',
            f'tls-key-file "{self.key}"',
            f'tls-ca-cert-file "{self.certificate}"',
            "tls-replication yes",
            "tls-cluster yes",
        ]
