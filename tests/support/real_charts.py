"""A platform of the published charts in data/charts, for a cluster that runs no Pods."""

#: Hook Jobs cannot finish there, and neither can the webhooks that they set up answer.
VALUES = {
    "argo-cd": {"redisSecretInit": {"enabled": False}},
    "cert-manager": {"startupapicheck": {"enabled": False}, "crds": {"enabled": True}},
    "cloudnative-pg": {},
    "harbor": {},
    "ingress-nginx": {"controller": {"admissionWebhooks": {"enabled": False}}},
    "kube-prometheus-stack": {
        "prometheusOperator": {"admissionWebhooks": {"enabled": False}, "tls": {"enabled": False}},
    },
    "metallb": {},
}


def real_charts(data, age, names=tuple(VALUES)):
    """`age` is "old" or "new"."""
    components = [
        {
            "name": name,
            "needs": [],
            "namespace": name,
            "create_namespace": True,
            "wait": False,
            "helm": {"chart": str(next((data / "charts" / age).glob(f"{name}-*.tgz"))), "values": VALUES[name]},
        }
        for name in names
    ]
    return {"name": "charts", "timeout": "5m", "components": components}
