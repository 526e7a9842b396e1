"""Stands in for Pyroscope's push.v1.PusherService, with its default limits and its errors.

As in PushBatch of its pkg/distributor/distributor.go, each profile of a request is judged and
stored alone, and one that fails then fails the request. The limits are those of pkg/validation.
"""

import json
import re
import ssl
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pprofs import Profile, fields

MOST_BYTES = 4 * 2**20
MOST_SAMPLES = 16000
MOST_FRAMES = 1000
BURST = 2 * 2**20
BYTES_A_SECOND = 4 * 2**20
CODES = {400: "invalid_argument", 401: "unauthenticated", 429: "resource_exhausted"}
# In place of a status: the profile is stored, and the connection closed with no answer.
ANSWER_LOST = 999


def is_valid(profile):
    return (
        len(profile.labels) <= 30
        and profile.labels.keys() >= {"__name__", "service_name"}
        and all(re.fullmatch(r"[A-Za-z_]\w{0,1023}", name) for name in profile.labels)
        and all(0 < len(value.encode()) <= 2048 for value in profile.labels.values())
        and profile.size <= MOST_BYTES
        and profile.sample_count <= MOST_SAMPLES
        and -600 < time.time() - profile.time < 3600
        and profile.types
        and not any("-" in kind for kind, _ in profile.types)
    )


def series_of(profile):
    """Each set of labels on a sample makes a series of its own."""
    return {
        frozenset(profile.labels.items())
        | {(profile.text(label, 1), profile.text(label, 2)) for label in labels}
        for _, _, labels in profile.samples
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.answer(self.path, self.headers, body)
        self.server.answers.append((time.monotonic(), status))
        if status == ANSWER_LOST:
            self.close_connection = True
            return
        error = json.dumps({"code": CODES.get(status, "unknown")}).encode()
        kind, text = self.server.success if status == 200 else ("application/json", error)
        self.send_response(status)
        if kind:
            self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(text))
        if status == 429 and self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class Pyroscope(ThreadingHTTPServer):
    """`failure` answers every request. `judge(profile)` gives a status for one profile."""

    request_queue_size = 128

    def __init__(self, authorization=None, tenant=None, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.authorization, self.tenant = authorization, tenant
        self.profiles, self.answers, self.failure, self.retry_after = [], [], None, None
        self.judge, self.success = lambda profile: 200, ("application/proto", b"")
        self.allowance, self.allowed_at, self.lock = BURST, time.monotonic(), threading.Lock()
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, path, headers, body):
        if self.failure:
            return self.failure
        if path != "/push.v1.PusherService/Push":
            return 404
        if headers["Content-Type"] != "application/proto":
            return 415
        if (headers["Authorization"], headers["X-Scope-OrgID"]) != (
            self.authorization,
            self.tenant,
        ):
            return 401
        statuses = []
        for series in map(fields, fields(body)[1]):
            pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
            statuses += [self.take(pairs, fields(sample)[1][0]) for sample in series[2]]
        return next((status for status in statuses if status != 200), 200 if statuses else 400)

    def take(self, pairs, packed):
        profile = Profile(packed, dict(pairs))
        with self.lock:
            now = time.monotonic()
            self.allowance = min(BURST, self.allowance + (now - self.allowed_at) * BYTES_A_SECOND)
            self.allowed_at = now
            if profile.size > self.allowance:
                return 429
            self.allowance -= profile.size
        if len(pairs) != len(profile.labels) or not is_valid(profile):
            return 400
        status = self.judge(profile)
        if status in (200, ANSWER_LOST):
            self.profiles.append(profile)
        return status

    def compacted(self):
        """Of the profiles of one series and time, Pyroscope keeps one."""
        unique = {(*sorted(each.labels.items()), each.nanoseconds): each for each in self.profiles}
        return list(unique.values())

    def leaves(self):
        return sum((profile.leaves for profile in self.profiles), Counter())
