"""How one component says a value: as text, in Jinja, or through its chart's values. It notes what each will mean."""

import hashlib

import yaml

from tests.model.objects import DRAWN, GENERATED, LOOKED_UP, AddressOf
from tests.model.product import encrypted

#: The ways in for a secret. The first two tell Slipway nothing of where a value comes from, so only a name can.
BY_NAME = ("extra_var", "env_lookup")
WAYS = (*BY_NAME, "vault", "vaulted_file", "vaulted_values", "chart_lookup", "sensitive_output", "sops")
#: Somebody else's Secret, which lies in each Namespace that exists before the platform.
EXTERNAL_SECRET = "external"
#: Every secret that a user supplies begins so.
PLANTED = "Zq-"
_DRAW = "{{ randAlphaNum 20 }}"
_LOOK_UP_OR_DRAW = (
    '{{ with lookup "v1" "Secret" .Release.Namespace "%s" }}{{ .data.password | b64dec }}{{ else }}'
    + _DRAW
    + "{{ end }}"
)


class Vaulted(str):
    """Text that is written as `!vault`."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True

    def represent_text(self, text):
        tag = "!vault" if isinstance(text, Vaulted) else "tag:yaml.org,2002:str"
        return self.represent_scalar(tag, text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Vaulted, _Dumper.represent_text)


def as_yaml(*documents):
    return yaml.dump_all(documents, Dumper=_Dumper, width=10_000, sort_keys=False)


def planted_value(history, label):
    return PLANTED + hashlib.sha256(f"{history} {label}".encode()).hexdigest()[:18]


class Site:
    def __init__(self, history, definition, part, bundle):
        self.history, self.is_chart = history, part.source == "helm"
        self._definition, self._part, self._bundle = definition, part, bundle
        self.values, self.vaulted_values, self.vars = {}, {}, {}
        #: What a file that SOPS has encrypted gives: a chart's values, or the values that its manifests hold.
        self.sops_values = {}
        self.outputs, self.generated, self.webhook_owner = {}, {}, None
        #: What each template's text will turn into.
        self.meanings = {}

    def namespace_of(self, item):
        return f"{self.history}-{self._definition.parts[item.part].namespace}"

    def first(self, kind, is_needed=False):
        """The first item of a kind that this component can rely on, if there is one."""
        parts = self._definition.needed_by(self._part) | (set() if is_needed else {self._part.id})
        for item in self._definition.items.values():
            is_in_reach = is_needed or self._definition.parts[item.part].namespace == self._part.namespace
            if item.kind == kind and item.part in parts and is_in_reach:
                return item
        return None

    def value(self, text, meaning=None):
        if self.is_chart:
            name = f"value{len(self.values)}"
            self.values[name] = text
            return self._means("{{ .Values." + name + " }}", meaning or text)
        return self._means(text, meaning or text)

    def address(self, item, service):
        return self._output(item, f"{item.id}_address", AddressOf(service))

    def password(self, item):
        origin = item.traits.get("password", "generated")
        if origin == "supplied":
            return self.value(planted_value(self.history, f"{item.id} {item.edition}"))
        if origin == "drawn" and self.is_chart:
            return self._means(_DRAW, DRAWN)
        if origin == "looked_up" and self.is_chart:
            return self._means(_LOOK_UP_OR_DRAW % f"{item.id}-login", LOOKED_UP)
        self.generated[f"{item.id}_pw"] = {"length": 24, "characters": "ascii_letters"} if item.edition > 1 else {}
        return self.value("{{ slipway_generated." + item.id + "_pw }}", GENERATED)

    def drawn_with_a_hint(self, item):
        """A template that draws a password and gives its middle, and a later one that gives the password."""
        variable = f"${item.id}_pw"
        draw = f"{{{{ {variable} := randAlphaNum 20 }}}}"
        if looks_up := item.traits["password"] == "looked_up":
            found = f'lookup "v1" "Secret" .Release.Namespace "{item.id}-login"'
            draw += f"{{{{ with {found} }}}}{{{{ {variable} = .data.password | b64dec }}}}{{{{ end }}}}"
        hint = f"{draw}h{{{{ {variable} | substr 3 17 }}}}"
        return hint, self._means(f"{{{{ {variable} }}}}", LOOKED_UP if looks_up else DRAWN)

    def image(self, item):
        """A vaulted values file holds plain settings too."""
        image = f"postgres:16.{item.edition}"
        if self.is_chart and item.traits.get("way") == "vaulted_values":
            self.vaulted_values[f"{item.id}Tag"] = f"16.{item.edition}"
            return self._means("postgres:{{ .Values." + item.id + "Tag }}", image)
        return image

    def planted(self, item):
        """The name of an environment variable, and the text that gives it a secret by the item's way in."""
        way, name = item.traits.get("way", "vault"), f"{item.id}_motto"
        value, bundle = planted_value(self.history, f"{item.id} {item.edition}"), self._bundle
        external = planted_value(self.history, EXTERNAL_SECRET)
        if way == "chart_lookup" and self.is_chart and self._part.namespace != "c":
            bundle.secrets[external] = way
            found = f'(lookup "v1" "Secret" .Release.Namespace "{EXTERNAL_SECRET}")'
            return "MOTTO", self._means("{{ " + found + ".data.motto | b64dec }}", external)
        if way == "sensitive_output" and (giver := self.first("server", is_needed=True)):
            bundle.secrets[external] = way
            return "MOTTO", self._output(giver, f"{giver.id}_motto", external)
        if way == "vaulted_values" and self.is_chart:
            self.vaulted_values[name] = value
            bundle.secrets[value] = way
            return "MOTTO", self._means("{{ .Values." + name + " }}", value)
        if way == "sops":
            self.sops_values[name] = value
            bundle.secrets[value] = way
            return "MOTTO", self._means("{{ .Values." + name + " }}", value) if self.is_chart else value
        if way == "extra_var":
            bundle.variables[name] = value
            text = "{{ " + name + " }}"
        elif way == "env_lookup":
            bundle.environment[name.upper()] = value
            text = '{{ lookup("env", "' + name.upper() + '") }}'
        elif way == "vaulted_file":
            bundle.files[f"{name}.vault"] = encrypted(value)
            text = '{{ lookup("file", "' + name + '.vault") }}'
        else:
            way, text = "vault", "{{ " + name + " }}"
            self.vars[name] = Vaulted(encrypted(value))
        bundle.secrets[value] = way
        return "DB_PASSWORD" if way in BY_NAME else "MOTTO", self.value(text, value)

    def part_of(self, text):
        """The text of a template that takes the middle of the secret which this template gives."""
        expression, middle = text.removeprefix("{{ ").removesuffix(" }}"), self.meanings[text][3:17]
        self._bundle.secrets[middle] = "a template that cuts one"
        cut = f"{expression} | substr 3 17" if self.is_chart else f"({expression})[3:17]"
        return self._means("h{{ " + cut + " }}", f"h{middle}")

    def _output(self, giver, name, meaning):
        prefix = self._definition.parts[giver.part].prefix or ""
        return self.value('{{ slipway_outputs["' + prefix + name + '"] }}', meaning)

    def _means(self, text, meaning):
        self.meanings[text] = meaning
        return text
