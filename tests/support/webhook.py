"""An admission webhook's backend on loopback."""

import base64
import json

from tests.support.https import HttpsServer


class WebhookServer(HttpsServer):
    """`with WebhookServer(sandbox) as hook:`; stop() and start() keep the port. `reviews` holds each request."""

    def __init__(self, sandbox, hosts=()):
        super().__init__(sandbox.authority.issue("webhook", hosts=["127.0.0.1", "localhost", *hosts]))
        self.url = f"https://127.0.0.1:{self.port}/admit"
        self.ca_bundle = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
        self.client_config = {"url": self.url, "caBundle": self.ca_bundle}
        self.reviews = []
        self.patch = None  # a JSON Patch, for a mutating webhook
        self._denial = None

    def allow(self):
        self._denial = None

    def deny(self, message="denied by the test", code=403):
        self._denial = {"code": code, "message": message}

    def configuration(self, name, group, resources, operations=("CREATE", "UPDATE"), mutating=False, **fields):
        """A fail-closed configuration. On the shared sandbox, narrow it to a group or selector of the test's own."""
        rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [*resources], "operations": [*operations]}
        webhook = {
            "name": f"{name}.webhook.test",
            "clientConfig": self.client_config,
            "rules": [rule],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            **fields,
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{'Mutating' if mutating else 'Validating'}WebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [webhook],
        }

    def handle(self, exchange):
        request, denial = json.loads(exchange.body)["request"], self._denial
        self.reviews.append(request)
        response = {"uid": request["uid"], "allowed": denial is None, **({"status": denial} if denial else {})}
        if self.patch:
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(self.patch).encode()).decode()}
        exchange.answer(200, {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
