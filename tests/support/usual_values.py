"""Values of the sort that people give the published charts. Many are entries of free-form maps."""

USUAL = {
    "argo-cd": {
        "global": {"domain": "argocd.example.com", "logging": {"level": "warn"}},
        "configs": {
            "cm": {"timeout.reconciliation": "60s", "accounts.ci": "apiKey", "kustomize.buildOptions": "--enable-helm"},
            "params": {"server.insecure": True},
            "rbac": {"policy.default": "role:readonly", "policy.team.csv": "g, team, role:admin\n"},
        },
        "server": {"replicas": 2, "resources": {"limits": {"memory": "256Mi"}}, "ingress": {"annotations": {"a": "b"}}},
    },
    "cert-manager": {
        "replicaCount": 2,
        "podLabels": {"team": "edge"},
        "nodeSelector": {"pool": "system"},
        "podAnnotations": {"example.com/owner": "edge"},
        "extraArgs": ["--dns01-recursive-nameservers-only"],
        "config": {"apiVersion": "controller.config.cert-manager.io/v1alpha1", "enableGatewayAPI": False},
    },
    "cloudnative-pg": {
        "config": {"data": {"INHERITED_LABELS": "team"}},
        "containerSecurityContext": {"runAsNonRoot": True},
    },
    "harbor": {
        "externalURL": "https://registry.example.com",
        "expose": {"ingress": {"annotations": {"example.com/owner": "edge"}}},
        "core": {"resources": {"requests": {"cpu": "100m"}}},
        "persistence": {"imageChartStorage": {"s3": {"accesskey": "not-in-use"}}},
    },
    "ingress-nginx": {
        "controller": {
            "config": {"use-forwarded-headers": "true"},
            "resources": {"limits": {"memory": "512Mi"}},
            "nodeSelector": {"pool": "edge"},
            "service": {"externalTrafficPolicy": "Local"},
        },
    },
    "kube-prometheus-stack": {
        "grafana": {
            "grafana.ini": {"server": {"root_url": "https://grafana.example.com"}, "auth.anonymous": {"enabled": True}},
            "persistence": {"size": "5Gi"},
        },
        "prometheus": {"prometheusSpec": {"retention": "30d", "externalLabels": {"cluster": "edge"}}},
        "alertmanager": {"config": {"global": {"smtp_from": "alerts@example.com"}}},
        "defaultRules": {"disabled": {"Watchdog": True}},
    },
    "metallb": {"speaker": {"frr": {"enabled": False}, "nodeSelector": {"pool": "edge"}}},
}


def merged(one, other):
    both = {key: merged(one[key], value) for key, value in other.items() if isinstance(one.get(key), dict)}
    return {**one, **other, **both}


def with_values(definition, values):
    """The platform with these values, by component, on top of its own."""
    components = [
        {**entry, "helm": {**entry["helm"], "values": merged(entry["helm"]["values"], values.get(entry["name"], {}))}}
        for entry in definition["components"]
    ]
    return {**definition, "components": components}
