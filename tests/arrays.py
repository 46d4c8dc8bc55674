"""Helpers for the tests of array inputs."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from dwkmeans import open_table
from dwkmeans.execution.memory import BlockSize
from dwkmeans.jobs.inputs import Input

SMALL_BLOCKS = BlockSize(rows=40, most_rows=60, most_bytes=1 << 20)


def cells(data, **options):
    """The table that a fit would see, read in several blocks. `data` may be a source."""
    opened = Input(data, {}) if hasattr(data, "chunking") else open_table(data, **options)
    edges = opened.plan(opened.features, SMALL_BLOCKS)
    return np.concatenate(opened.values(opened.features, edges).collect("Reading"))


class Handler(SimpleHTTPRequestHandler):
    """Lists no folder, ignores ranges, and may want a signature."""

    def __init__(self, *arguments, query, missing, **options):
        self.query, self.missing = query, missing
        super().__init__(*arguments, **options)

    def send_head(self):
        if self.path.partition("?")[2] != self.query:
            return super().send_error(403)
        return super().send_head()

    def send_error(self, code, *arguments):
        super().send_error(self.missing if code == 404 else code)

    def list_directory(self, path):
        self.send_error(404)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, query="", missing=404):
    handler = partial(Handler, directory=folder, query=query, missing=missing)
    server_type = type("Server", (ThreadingHTTPServer,), {"request_queue_size": 128})
    with server_type(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
