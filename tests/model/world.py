"""What a control plane alone does not have: databases, Pods and Argo CD."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from tests.model.objects import CLAIM, Key, claim, secret_values, uid_of
from tests.model.templating import PLANTED
from tests.support.argocd import API
from tests.support.argocd_controller import ArgoCD
from tests.support.objects import deployment, kept_by_annotation, manifest


@dataclass
class Database:
    """It lives on a claim, and keeps the first password that it saw there until its owner tells it of another."""

    claim: Key
    login: Key
    password: str
    earlier: set = field(default_factory=set)
    #: Its owner has asked for a new password, and will tell it.
    expects_rotation: bool = False
    #: Its password is lost by plain Helm's doing, or by a fault that has been reported.
    is_spoilt: bool = False

    @property
    def has_credential(self):
        """A password that the user supplied is the user's to look after."""
        return not (self.password.startswith(PLANTED) or self.is_spoilt or self.expects_rotation)

    def is_opened_by(self, objects):
        if self.login in objects:
            return password_in(objects[self.login]) == self.password
        return any(self.password in it.values() for it in generated_values(objects).values())

    def tell(self, password):
        self.earlier.add(self.password)
        self.password, self.expects_rotation = password, False

    def notice(self, password):
        is_supplied = password.startswith(PLANTED) or self.password.startswith(PLANTED)
        if password != self.password and (is_supplied or (self.expects_rotation and password not in self.earlier)):
            self.tell(password)


def password_in(obj):
    return secret_values(obj).get("password") if obj and obj["kind"] == "Secret" else None


def generated_values(objects):
    """By the name of each Secret of generated values, what it holds."""
    return {key.name: secret_values(obj) for key, obj in objects.items() if key.name.endswith(".generated")}


def config_read_by(key, workload):
    sources = workload["spec"]["template"]["spec"]["containers"][0].get("envFrom")
    return Key("ConfigMap", key.namespace, sources[0]["configMapRef"]["name"]) if sources else None


class World(ExitStack):
    def __init__(self, api, history):
        super().__init__()
        self._api, self._history, self._argo = api, history, None
        #: By the UID of its claim.
        self.databases = {}
        #: By Deployment, the setting `v` that its Pod started with.
        self.pods = {}
        self._meddled = set()

    def deploy_from_git(self, item):
        """Starts Argo CD, and gives it all that an Application of this item may deploy."""
        home, destination = f"{self._history}-a", f"{self._history}-b"
        if self._argo is None:
            self._api.create(manifest(API, "AppProject", "default", home, spec={}))
            self._argo = self.enter_context(ArgoCD(self._api, home))
        workload, disk = deployment(f"{item}-deployed", destination, replicas=0), claim(f"{item}-orders", destination)
        contents = {"workload": workload, "kept": kept_by_annotation(workload), "claim": disk, "claim-elsewhere": disk}
        for name, obj in contents.items():
            self._argo.push(f"{item}-{name}", [obj])

    def follow(self, turn, is_ours):
        """`is_ours` is whether Slipway answers for what the turn has done."""
        for database in self.databases.values():
            database.is_spoilt |= turn.action != "other" and not database.is_opened_by(turn.before)
        rotating = [it for it in self.databases.values() if _is_rotated_in(turn, it) and not it.expects_rotation]
        for database in rotating:
            database.expects_rotation = True
        state = dict(turn.before)
        for key, stored in turn.writes:
            if key.name.endswith("-login"):
                self._login_written(key, stored, state, turn, is_ours)
            if stored and key.kind == "Deployment":
                self._workload_written(key, stored, state)
            if stored:
                state[key] = stored
                self._meddled.discard(key)
            else:
                state.pop(key, None)
        for database in rotating:
            database.expects_rotation = False
        self._start_databases(turn.after)
        remaining = {uid_of(obj) for obj in turn.after.values()}
        self.databases = {uid: it for uid, it in self.databases.items() if uid in remaining}
        if not turn.is_run:
            self._forget_pods(turn)

    def _login_written(self, key, stored, state, turn, is_ours):
        if stored is None:
            self._start_databases(state)
        for database in (it for it in self.databases.values() if it.login == key):
            if turn.action == "helm" and password_in(stored) != database.password and (stored or not is_ours):
                database.is_spoilt = True
            elif password := password_in(stored):
                database.notice(password)

    def _start_databases(self, objects):
        for key, obj in objects.items():
            login = Key("Secret", key.namespace, key.name.removesuffix("-data") + "-login")
            if key.kind == CLAIM and (password := password_in(objects.get(login))):
                self.databases.setdefault(uid_of(obj), Database(key, login, password))

    def _workload_written(self, key, stored, state):
        if key in state and state[key]["spec"]["template"] == stored["spec"]["template"]:
            return
        config = config_read_by(key, stored)
        self.pods.pop(key, None)
        if config in state and config not in self._meddled:  # without it, the Pod waits
            self.pods[key] = state[config]["data"].get("v")

    def _forget_pods(self, turn):
        """Whoever changes a workload or its configuration by hand sees to its Pods."""
        touched = {key for key, obj in turn.before.items() if turn.after.get(key) != obj}
        self._meddled |= touched
        for key in list(self.pods):
            if key in touched or key not in turn.after or config_read_by(key, turn.after[key]) in touched:
                del self.pods[key]


def _is_rotated_in(turn, database):
    want = turn.bundle.wants.get(database.login) if turn.is_run and turn.options.get("rotate") else None
    return bool(want) and want.component in turn.options["rotate"]
