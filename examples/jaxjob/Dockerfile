# From the top of the checkout: docker build --file examples/jaxjob/Dockerfile --tag jaxjob-demo:0.1.0 examples/jax
FROM python:3.12-slim
# A local job gets this variable from trainledger, so one manifest serves both.
ENV TRAINLEDGER_LAUNCH_DIR=/app
WORKDIR /app/examples/jax
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY train.py .
USER 65532:65532
