"""The part of the Hub's HTTP interface that the real client needs, on loopback and in memory."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_made_up"
TIME = "2026-01-01T00:00:00.000Z"
LARGE = (".parquet", ".png", ".whl")
REPO = r"(dataset|space)s/([^/]+/[^/]+?)"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@dataclass
class Repo:
    visibility: str = "private"
    sdk: str | None = None
    files: dict = field(default_factory=lambda: {".gitattributes": b""})
    commits: list = field(default_factory=lambda: [[]])  # the paths that each one touched
    secrets: dict = field(default_factory=dict)
    volumes: list = field(default_factory=list)
    host: str | None = None

    @property
    def head(self):
        return f"{len(self.commits):040x}"


class FakeHub:
    def __init__(self):
        self.repos, self.buckets, self.large_files = {}, {}, {}
        self.requests = []
        self.refusal = lambda method, path: None  # may give a status
        self.run_space = lambda repo: "RUNNING"  # gives the stage
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, path, authorization, body):
        """A status, a body, and perhaps headers."""
        self.requests.append((method, path))
        if status := self.refusal(method, path):
            return status, {"error": "refused on purpose"}
        if method == "PUT" and path == f"/large/{sha256(body)}":  # a signed URL takes no token
            self.large_files[sha256(body)] = body
            return 200, {}
        if authorization != f"Bearer {TOKEN}":
            return 401, {"error": "Invalid credentials in Authorization header"}
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            return self._create(json.loads(body))
        if path.startswith("/api/buckets/"):
            return self._bucket(method, path.removeprefix("/api/buckets/"), body)
        action = r"(?:/(\w+)|\.git/info/(lfs))(?:/[^/]+(?:/(.+))?)?"
        kind, id, *verbs, name = re.fullmatch(rf"(?:/api)?/{REPO}(?:{action})?", path).groups()
        if (repo := self.repos.get((kind, id))) is None:
            return 404, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"}
        verb = verbs[0] or verbs[1] or "revision"
        return getattr(self, f"_{verb}")(repo, body=body, id=id, name=name)

    def _create(self, asked):
        key = asked["type"], f"{asked['organization']}/{asked['name']}"
        reply = {"url": f"{self.url}/{key[0]}s/{key[1]}"}
        if key in self.repos:
            return 409, reply
        visibility = "private" if asked.get("private") else "public"  # as older clients ask
        self.repos[key] = repo = Repo(asked.get("visibility", visibility), asked.get("sdk"))
        if repo.sdk == "static":
            repo.files |= {"README.md": b"new", "index.html": b"Welcome", "style.css": b""}
        return 200, reply

    def _bucket(self, method, id, body):
        if method == "GET":
            facts = {"createdAt": TIME, "size": 0, "totalFiles": 0}
            return 200, {"id": id, "private": self.buckets[id] == "private", **facts}
        status = 409 if id in self.buckets else 200
        self.buckets.setdefault(id, json.loads(body).get("visibility", "public"))
        return status, {"url": f"{self.url}/buckets/{id}"}

    def _revision(self, repo, id, **_):
        facts = {"private": repo.visibility != "public", "visibility": repo.visibility}
        facts["siblings"] = [{"rfilename": path} for path in repo.files]
        return 200, {"id": id, "sha": repo.head, "sdk": repo.sdk, "host": repo.host, **facts}

    def _tree(self, repo, **_):
        entries = []
        for path, content in repo.files.items():
            oid = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
            entries.append({"type": "file", "path": path, "size": len(content), "oid": oid})
            if path.endswith(LARGE):
                pointer = {"oid": sha256(content), "size": len(content), "pointerSize": 130}
                entries[-1] |= {"oid": "0" * 40, "lfs": pointer}
        return 200, entries

    def _commits(self, repo, **_):
        commit = {"id": repo.head, "authors": [], "date": TIME, "title": "", "message": ""}
        return 200, [commit] * len(repo.commits)

    def _resolve(self, repo, name, **_):
        content = repo.files[name]
        return 200, content, {"ETag": sha256(content), "X-Repo-Commit": repo.head}

    def _preupload(self, repo, body, **_):
        modes = {True: "lfs", False: "regular"}
        paths = [file["path"] for file in json.loads(body)["files"]]
        files = [
            {"path": path, "uploadMode": modes[path.endswith(LARGE)], "shouldIgnore": False}
            for path in paths
        ]
        return 200, {"files": files}

    def _lfs(self, repo, body, **_):
        objects = [
            {**each, "actions": {"upload": {"href": f"{self.url}/large/{each['oid']}"}}}
            for each in json.loads(body)["objects"]
        ]
        return 200, {"objects": objects}

    def _commit(self, repo, body, id, **_):
        header, *changes = map(json.loads, body.splitlines())
        if header["value"].get("parentCommit", repo.head) != repo.head:
            return 412, {"error": "A commit has happened since"}
        for change in changes:
            kind, value = change["key"], change["value"]
            if kind == "deletedFile":
                del repo.files[value["path"]]
            elif kind == "lfsFile":
                repo.files[value["path"]] = self.large_files[value["oid"]]
            else:
                repo.files[value["path"]] = base64.b64decode(value["content"])
        repo.commits.append([change["value"]["path"] for change in changes])
        return 200, {"commitUrl": f"{self.url}/{id}/commit/{repo.head}", "commitOid": repo.head}

    def _secrets(self, repo, body, **_):
        secret = json.loads(body)
        repo.secrets[secret["key"]] = secret["value"]
        return 200, {}

    def _volumes(self, repo, body, **_):
        repo.volumes = json.loads(body)["volumes"]
        return 200, {}

    def _runtime(self, repo, **_):
        stage = self.run_space(repo) if "Dockerfile" in repo.files else "NO_APP_FILE"
        return 200, {"stage": stage, "volumes": repo.volumes}


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path)
        status, reply, *headers = self.server.hub.answer(
            self.command, path, self.headers.get("Authorization"), body
        )
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        kind = "application/octet-stream" if isinstance(reply, bytes) else "application/json"
        for header in {
            "Content-Length": len(content),
            "Content-Type": kind,
            **dict(*headers),
        }.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = _answer

    def log_message(self, *arguments):
        pass
