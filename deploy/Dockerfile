# From the repository's root: docker build -f deploy/Dockerfile -t regretd:0.1.0 .
FROM python:3.14-slim AS base

# numba keys its cache by CPU model. Kernels built for the generic one load on every machine of the architecture.
ENV PATH=/opt/regretd/bin:$PATH \
    NUMBA_CPU_NAME=generic \
    NUMBA_CACHE_DIR=/tmp/regretd-kernels


FROM base AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY worker worker
RUN python -m venv --without-pip /opt/regretd \
    && pip --python /opt/regretd/bin/python install --no-cache-dir '.[http]' \
    && find /opt/regretd/lib/*/site-packages/numba /opt/regretd/lib/*/site-packages/scipy -name tests -prune -exec rm -r {} +
RUN NUMBA_CACHE_DIR=/opt/regretd/kernels /opt/regretd/bin/python -m regretd.compile
COPY deploy/entrypoint.sh /opt/regretd/bin/entrypoint


FROM base
COPY --from=build /opt/regretd /opt/regretd
ENV REGRETD_METRICS_HOST=0.0.0.0
USER 10001:10001
# A worker's metrics, and `regretd serve`
EXPOSE 9464
EXPOSE 8464
ENTRYPOINT ["entrypoint"]
CMD ["regretd", "run"]
