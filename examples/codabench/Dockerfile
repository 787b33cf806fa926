# The image that competition.yaml names. Codabench pulls it, so build it for its workers and push it.
# At the top of a clone:
#   docker build --platform linux/amd64 -f examples/codabench/Dockerfile -t YOUR-ACCOUNT/acdc-score:3.0.0 .
#   docker push YOUR-ACCOUNT/acdc-score:3.0.0
FROM --platform=linux/amd64 python:3.11-slim
COPY pyproject.toml setup.py README.md /src/
COPY acdc_score /src/acdc_score
RUN pip install --no-cache-dir "/src[h5]"
