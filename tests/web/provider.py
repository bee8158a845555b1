"""An OpenID Connect provider on loopback: discovery, the code flow with PKCE, signed ID tokens and user info."""

import base64
import hashlib
import json
import secrets
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT, SECRET = "csks", "secret"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


@contextmanager
def provider():
    """Whoever comes is signed in with its `claims`, or refused if there are none. `info` is added in the user info."""
    own, published, codes = SimpleNamespace(claims={}, info={}), new_key(), {}

    def answer(path, asked, headers):
        if path == "/.well-known/openid-configuration":
            endpoints = {f"{name}_endpoint": f"{own.url}/{name}" for name in ("authorization", "token", "userinfo")}
            keys = {"jwks_uri": f"{own.url}/keys", "id_token_signing_alg_values_supported": ["ES256"]}
            return 200, {"issuer": own.url, **endpoints, **keys}
        if path == "/keys":
            return 200, {"keys": [published.as_dict(private=False)]}
        if path == "/userinfo":
            return 200, own.claims | own.info
        if path == "/authorization":
            codes[code := secrets.token_hex()] = asked
            outcome = {"code": code} if own.claims else {"error": "access_denied"}
            return 302, f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}"
        first = codes.pop(asked["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(asked["code_verifier"].encode()).digest()).decode().rstrip("=")
        client = base64.b64decode(headers["Authorization"].removeprefix("Basic ")).decode()
        if (client, proof) != (f"{CLIENT}:{SECRET}", first.get("code_challenge")):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": own.url, "aud": CLIENT, "iat": now, "exp": now + 60, "nonce": first["nonce"]} | own.claims
        token = jwt.encode({"alg": "ES256", "kid": "only"}, claims, own.key)
        return 200, {"access_token": secrets.token_hex(), "token_type": "Bearer", "id_token": token}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            status, content = answer(path, dict(parse_qsl(query or body)), self.headers)
            self.send_response(status)
            self.send_header(*("Location", content) if status == 302 else ("Content-Type", "application/json"))
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        own.url, own.key = f"http://127.0.0.1:{server.server_port}", published
        Thread(target=server.serve_forever, daemon=True).start()
        yield own
        server.shutdown()
