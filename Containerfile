# The operator. Any base with Python 3.10 or newer and pip will do; pin it by digest for a repeatable build.
ARG BASE=docker.io/library/python:3.13-slim
FROM $BASE

COPY requirements-operator.txt /opt/slipway/
RUN python -m pip install --no-cache-dir --no-deps --only-binary :all: --require-hashes \
    --requirement /opt/slipway/requirements-operator.txt

ARG COLLECTION=/opt/slipway/ansible_collections/slipway/k8s
COPY LICENSE $COLLECTION/
COPY plugins/module_utils $COLLECTION/plugins/module_utils
COPY plugins/plugin_utils/_operator $COLLECTION/plugins/plugin_utils/_operator
# The root file system will be read-only, so nothing can be compiled later.
RUN python -m compileall -q /opt/slipway && chmod -R a+rX /opt/slipway

LABEL org.opencontainers.image.title="slipway-operator" org.opencontainers.image.licenses="GPL-3.0-or-later"
# There is a thread for each running container, and glibc would otherwise keep a heap for each of many.
ENV PYTHONPATH=/opt/slipway MALLOC_ARENA_MAX=2 SLIPWAY_ADDRESS=*
USER 65532:65532
EXPOSE 8000 8080
ENTRYPOINT ["python", "-m", "ansible_collections.slipway.k8s.plugins.plugin_utils._operator"]
