# The evaluation method. Build it at the top of a clone:
#   docker build -f examples/grand-challenge/Dockerfile -t NAME .
FROM --platform=linux/amd64 python:3.11-slim
COPY pyproject.toml setup.py README.md /src/
COPY acdc_score /src/acdc_score
RUN pip install --no-cache-dir "/src[h5]" && useradd --create-home evaluator
# The platform runs no container as root.
USER evaluator
ENTRYPOINT ["acdc-score", "host", "grand-challenge"]
