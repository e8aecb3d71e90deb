# From the top of the checkout: docker build --file deploy/trainer/Dockerfile --tag trainledger-trainer:0.1.0 .
# KatibClient.tune() also needs an image of the target `initializer`.
FROM python:3.12-slim AS base
# PyPI's torch brings CUDA. For a smaller image without it, give the index of PyTorch's CPU builds.
ARG TORCH_INDEX_URL=https://pypi.org/simple
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX_URL" "torch==2.13.*"
COPY scripts/requirements/llm.txt /src/tested-versions.txt
COPY api/python /src/package
RUN pip install --no-cache-dir --constraint /src/tested-versions.txt "/src/package[llm]"
# The user stays root, since Katib's pods set no fsGroup and a new volume is often root's alone.
ENV PYTHONUNBUFFERED=1 HF_HOME=/tmp/huggingface
WORKDIR /tmp

FROM base AS initializer
ENTRYPOINT ["python", "-m", "trainledger.llm.initializer"]

FROM base AS trainer
ENTRYPOINT ["torchrun", "--module", "trainledger.llm.trainer"]
