"""Small Helm charts, and a web server for charts and manifests."""

import base64
import http.server
import subprocess
import threading

import yaml

from tests.support.https import HttpsServer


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


class Repository(http.server.ThreadingHTTPServer):
    """A chart repository on loopback, which with `login` as "user:password" asks for that. helm must be on the PATH."""

    def __init__(self, folder, login=None):
        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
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
        self.shutdown()
        super().__exit__(*exception)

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

    def handle(self, exchange):
        path = exchange.path.partition("?")[0]
        self.asked.append(path)
        page = self.pages.get(path, (404, "no such page", {}))
        if callable(page):
            page(exchange)
        else:
            exchange.answer(*(page if isinstance(page, tuple) else (200, page, {"Content-Type": "text/plain"})))

    def do_not_finish(self, body):
        """A page whose connection breaks halfway."""

        def page(exchange):
            exchange.begin(200, {"Content-Length": 2 * len(body)})
            exchange.wfile.write(body.encode())
            exchange.drop()

        return page
