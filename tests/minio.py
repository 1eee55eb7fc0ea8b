"""A real S3 server on loopback, which can be stopped, and counts its requests."""

import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from collections import Counter

from tests.ports import reserve_port

PROGRAM = shutil.which("minio") or shutil.which("minio", path=f"{sys.prefix}/minio/bin")


def client_environment():
    """For a server that has yet to start."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{reserve_port()}",
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def use_only_own_server():
    """Keeps a benchmark from the developer's own bucket and cluster."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_ADDRESS"))]:
        del os.environ[name]
    os.environ |= client_environment()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {condition}"
        time.sleep(0.05)
    return met


def add_copies(s3, bucket, names):
    for name in names:
        s3.copy(f"{bucket}/scans/plain.ply", f"{bucket}/scans/{name}.ply")
        s3.copy(f"{bucket}/clicks/plain.csv", f"{bucket}/clicks/{name}.csv")


class Minio:
    """Serves at the address, and for the key, that this process's environment gives."""

    def __init__(self, folder):
        self._folder, self._url = folder, os.environ["AWS_ENDPOINT_URL"]

    def start(self):
        environment = os.environ | {
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        address = self._url.removeprefix("http://")
        command = [PROGRAM, "server", f"{self._folder}/data", "--address", address, "--quiet"]
        self.process = subprocess.Popen(command, env=environment)
        wait_for(self._is_ready, 60)
        return self

    def close(self):
        self.process.kill()
        self.process.wait()

    def requests(self):
        """By operation, since the start."""
        metrics = self._get("minio/metrics/v3/api/requests")
        counts = re.findall(r'^minio_api_requests_total\{name="(\w+)".*\} (\S+)', metrics, re.M)
        return Counter({name: int(float(count)) for name, count in counts})

    def _is_ready(self):
        try:
            return self._get("minio/health/cluster") is not None
        except OSError:
            return False

    def _get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self._url}/{path}", timeout=10) as answer:
            return answer.read().decode()
