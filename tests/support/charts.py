"""Small Helm charts, and a web server for charts and manifests."""

import base64
import gzip
import hashlib
import http.server
import json
import shutil
import subprocess
import threading

import yaml

from tests.support.https import HttpsServer

#: What a chart may make of the values of `secret_values`, by the key of a ConfigMap. A password starts with "hunter".
DERIVATIONS = {
    "start": "{{ trunc 8 .Values.password }}",
    "letters": "x{{ trunc -2 .Values.password }}",
    "summed": "{{ sha256sum .Values.password | quote }}",
    "short": "h{{ cat `salt` .Values.password | sha1sum | trunc 4 }}",
    "encoded": "{{ b32enc .Values.password }}",
    "salted": "{{ htpasswd `me` .Values.password }}",
    "beside": "{{ substr 3 9 .Values.password }}{{ randAlpha 6 }}",
    "branch": "{{ if hasPrefix `hunter` .Values.password }}{{ substr 2 10 .Values.password }}{{ end }}",
    "word": "w{{ upper .Values.db.password }}",
    "number": "n{{ add1 .Values.pin }}",
}


def secret_values(password):
    return {"password": password, "db": {"password": password[-5:]}, "pin": 4700 + len(password)}


def write_chart(folder, templates, crds=(), values=None, version="1.0.0"):
    """`templates` maps file names to text, or to a list of objects."""
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "app", "version": version}))
    (folder / "values.yaml").write_text(yaml.safe_dump(values or {}))
    for name, content in templates.items():
        text = content if isinstance(content, str) else yaml.safe_dump_all(content, width=1000)
        (folder / "templates" / name).write_text(text)
    if crds:
        (folder / "crds").mkdir(exist_ok=True)
        (folder / "crds" / "crds.yaml").write_text(yaml.safe_dump_all(crds))
    return folder


def hook(obj, events, weight=None, policy=None):
    notes = {"helm.sh/hook": events, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policy}
    annotations = {name: str(value) for name, value in notes.items() if value is not None}
    return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}


def release_in(secret):
    """What one of Helm's Secrets holds."""
    return json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))


class Repository(http.server.ThreadingHTTPServer):
    """A chart repository on loopback, which with `login` as "user:password" asks for that. helm must be on the PATH."""

    def __init__(self, folder, login=None):
        asked = self.asked = []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                    self.send_error(401)
                else:
                    super().do_GET()

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), lambda *arguments: Handler(*arguments, directory=folder))
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()

    def publish(self, templates, version="1.0.0"):
        source = write_chart(self.folder / "source", templates, version=version)
        for arguments in (["package", source], ["repo", "index", "."]):
            subprocess.run(["helm", *arguments], cwd=self.folder, check=True, capture_output=True)


class Site(HttpsServer):
    """`pages` maps a path to its body, to (status, body, headers), or to a function of the exchange."""

    def __init__(self, sandbox):
        super().__init__(sandbox.authority.issue("site", hosts=["127.0.0.1"]))
        self.url = f"https://127.0.0.1:{self.port}"
        self.pages, self.asked = {}, []
        #: The Authorization header that it asks for, if any.
        self.login = None

    def handle(self, exchange):
        path = exchange.path.partition("?")[0]
        self.asked.append(path)
        page = self.pages.get(path, (404, "no such page", {}))
        if self.login and exchange.headers.get("Authorization") != self.login:
            exchange.answer(401, "", {"WWW-Authenticate": 'Basic realm="charts"'})
        elif callable(page):
            page(exchange)
        else:
            exchange.answer(*(page if isinstance(page, tuple) else (200, page, {"Content-Type": "text/plain"})))

    def publish_in_registry(self, archive, version):
        def blob(content, media_type):
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            self.pages[f"/v2/app/blobs/{digest}"] = content
            return {"mediaType": f"application/vnd.cncf.helm.{media_type}", "digest": digest, "size": len(content)}

        config = blob(json.dumps({"apiVersion": "v2", "name": "app", "version": version}).encode(), "config.v1+json")
        media_type = "application/vnd.oci.image.manifest.v1+json"
        layers = [blob(archive, "chart.content.v1.tar+gzip")]
        manifest = json.dumps(
            {"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": layers}
        ).encode()
        digest = f"sha256:{hashlib.sha256(manifest).hexdigest()}"
        for name in (version, digest):
            page = (200, manifest, {"Content-Type": media_type, "Docker-Content-Digest": digest})
            self.pages[f"/v2/app/manifests/{name}"] = page

    def do_not_finish(self, body):
        """A page whose connection breaks halfway."""

        def page(exchange):
            exchange.begin(200, {"Content-Length": 2 * len(body)})
            exchange.wfile.write(body.encode())
            exchange.drop()

        return page


class Helm:
    """The program helm, for one release."""

    def __init__(self, sandbox, namespace, release="app"):
        self._sandbox, self._namespace, self._release = sandbox, namespace, release

    def __call__(self, command, *arguments):
        program = shutil.which("helm")  # the sandbox's own PATH would always give Helm 4
        words = [program, *command.split(), self._release, "--namespace", self._namespace, *map(str, arguments)]
        done = subprocess.run(words, env=self._sandbox.env(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def statuses(self):
        return [it["status"] for it in json.loads(self("history", "--output=json"))]
