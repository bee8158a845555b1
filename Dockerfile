# The server, on the CPU. docs/guides/deployment.md says how to run it.
FROM python:3.11-slim-bookworm

# For an NVIDIA GPU, build with --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /src

# The fast kernel is compiled at the first start, for the CPU that the container runs on.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*

# Every version is pinned in constraints.txt. torch has a layer of its own, which a change to the source leaves alone.
COPY constraints.txt ./
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" --constraint constraints.txt torch
COPY pyproject.toml README.md LICENSE ./
COPY csks_core csks_core
COPY csks_text csks_text
COPY retrieval retrieval
COPY storage storage
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --create-home --uid 1000 csks \
    && install --directory --owner csks --group csks --mode 700 /data

USER 1000
WORKDIR /data
ENV CSKS_HOME=/data/home CSKS_CACHE=/data/cache HF_HOME=/data/models CSKS_HOST=0.0.0.0
VOLUME /data
EXPOSE 7860
# The first start downloads and converts the models.
HEALTHCHECK --start-period=20m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:7860/healthz', timeout=10)"]
ENTRYPOINT ["csks"]
CMD ["serve"]
