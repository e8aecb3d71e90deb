# From the top of the checkout: docker build --file deploy/trainer/Dockerfile --tag trainledger-trainer:0.1.0 .
# KatibClient.tune() also needs an image of the target `initializer`.
FROM python:3.12-slim AS base
# PyPI's torch brings CUDA. For a smaller image without it, give the index of PyTorch's CPU builds.
ARG TORCH_INDEX_URL=https://pypi.org/simple
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX_URL" "torch==2.13.*"
COPY deploy/trainer/requirements.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --requirement /tmp/requirements.txt
COPY api/python /tmp/package
RUN pip install --no-cache-dir "/tmp/package[llm]" && rm -r /tmp/package /tmp/requirements.txt
# The user stays root, since Katib's pods set no fsGroup and a new volume is often root's alone.
ENV PYTHONUNBUFFERED=1 HF_HOME=/tmp/huggingface
WORKDIR /tmp

FROM base AS initializer
ENTRYPOINT ["python", "-m", "trainledger.llm.initializer"]

FROM base AS trainer
ENTRYPOINT ["torchrun", "--module", "trainledger.llm.trainer"]
