"""Stands in for Pyroscope's push.v1.PusherService, with its default limits and its errors."""

import gzip
import json
import re
import ssl
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MOST_BYTES = 4 * 2**20
MOST_SAMPLES = 16000
MOST_FRAMES = 1000
BURST = 2 * 2**20
BYTES_A_SECOND = 4 * 2**20


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def fields(data):
    """A protocol buffer's values, by the numbers of their fields."""
    found, place = defaultdict(list), 0

    def number():
        nonlocal place
        start = place
        while data[place] > 127:
            place += 1
        place += 1
        return next(varints(data[start:place]))

    while place < len(data):
        tag, value = number(), number()
        if tag & 7 == 2:
            value, place = data[place : place + value], place + value
        found[tag >> 3].append(value)
    return found


class Profile:
    def __init__(self, packed, labels=None):
        raw = gzip.decompress(packed)
        parts = fields(raw)
        strings = [text.decode() for text in parts[6]]
        names = {each[1][0]: strings[each[2][0]] for each in map(fields, parts[5])}
        frames = {each[1][0]: names[fields(each[4][0])[1][0]] for each in map(fields, parts[4])}
        self.labels, self.size, self.sample_count = labels, len(raw), len(parts[2])
        self.types = [(strings[each[1][0]], strings[each[2][0]]) for each in map(fields, parts[1])]
        self.time, self.duration = parts[9][0] / 1e9, parts[10][0] / 1e9
        self.leaves, self.deepest, self.has_labels = Counter(), 0, False
        for sample in map(fields, parts[2]):
            stack, values = sample[1][0], list(varints(sample[2][0]))
            assert len(values) == len(self.types)
            self.deepest = max(self.deepest, len(stack.translate(None, bytes(range(128, 256)))))
            self.leaves[frames[next(varints(stack))]] += values[0]
            self.has_labels |= bool(sample[3])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, code = self.server.answer(self.path, self.headers, body)
        self.server.answers.append((time.monotonic(), status))
        text = json.dumps({"code": code}).encode() if code else b""
        self.send_response(status)
        self.send_header("Content-Length", len(text))
        if status == 429 and self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class Pyroscope(ThreadingHTTPServer):
    def __init__(self, authorization=None, tenant=None, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.authorization, self.tenant = authorization, tenant
        self.profiles, self.answers, self.failure, self.retry_after = [], [], None, None
        self.allowance, self.allowed_at = BURST, time.monotonic()
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, path, headers, body):
        if self.failure:
            return self.failure, "unavailable"
        if path != "/push.v1.PusherService/Push":
            return 404, "unimplemented"
        if headers["Content-Type"] != "application/proto":
            return 415, "unknown"
        if (headers["Authorization"], headers["X-Scope-OrgID"]) != (
            self.authorization,
            self.tenant,
        ):
            return 401, "unauthenticated"
        answers = [self.take(fields(series)) for series in fields(body)[1]]
        return max(answers, key=lambda answer: answer[0])

    def take(self, series):
        pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
        profile = Profile(fields(series[2][0])[1][0], dict(pairs))
        now = time.monotonic()
        self.allowance = min(BURST, self.allowance + (now - self.allowed_at) * BYTES_A_SECOND)
        self.allowed_at = now
        if profile.size > self.allowance:
            return 429, "resource_exhausted"
        self.allowance -= profile.size
        if not (
            len(pairs) == len(profile.labels) <= 30
            and profile.labels.keys() >= {"__name__", "service_name"}
            and all(re.fullmatch(r"[A-Za-z_]\w*", name) and value for name, value in pairs)
            and profile.size <= MOST_BYTES
            and profile.sample_count <= MOST_SAMPLES
            and -600 < time.time() - profile.time < 3600
            and not any("-" in kind for kind, _ in profile.types)
        ):
            return 400, "invalid_argument"
        self.profiles.append(profile)
        return 200, None

    def leaves(self):
        return sum((profile.leaves for profile in self.profiles), Counter())
