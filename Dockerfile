# The project and its pinned dependencies, for KubeRay (deploy/rayjob.yaml):
#   docker build -t IMAGE .
#   docker build -t IMAGE --build-arg DEVICE=cuda .
FROM python:3.11.7-slim-bookworm
ARG DEVICE=cpu
ARG RAY=2.61.0
WORKDIR /opt/bound3d

COPY pyproject.toml requirements.lock ./
COPY deploy/install.sh deploy/
# KubeRay's probes call wget, and Triton builds its launcher with a C compiler.
# hadolint ignore=DL3008
RUN pip install --no-cache-dir --no-deps "ray==$RAY" \
    && bash deploy/install.sh "$DEVICE" \
    && apt-get install -y -qq --no-install-recommends wget gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray

COPY --chown=ray bound3d_ray bound3d_ray
COPY configs configs
COPY jobs jobs
COPY scripts/compile_kernels.py scripts/
USER 1000
ENV PYTHONPATH=/opt/bound3d \
    RAY_USAGE_STATS_ENABLED=0 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN python scripts/compile_kernels.py
