# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t evidax:0.1.0 .
#   docker build -f deploy/Dockerfile --target cuda -t evidax:0.1.0-cuda .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS cpu-build
WORKDIR /src
COPY . .
RUN python -m venv /opt/evidax && /opt/evidax/bin/pip install --no-cache-dir .

# JAX's wheels bring the CUDA libraries, and the container runtime brings the driver.
FROM cpu-build AS cuda-build
RUN /opt/evidax/bin/pip install --no-cache-dir ".[cuda]"

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin evidax \
    && install -d -o evidax -g evidax -m 700 /var/cache/evidax
# The cache is a folder inside the volume: the server uses one only if nobody else can write to it.
ENV PATH=/opt/evidax/bin:$PATH \
    EVIDAX_CACHE=/var/cache/evidax/kernels \
    EVIDAX_HOST=0.0.0.0 \
    EVIDAX_PORT=50051 \
    EVIDAX_HEALTH_PORT=50052 \
    EVIDAX_METRICS_PORT=9464
USER 10001:10001
EXPOSE 50051
# With an empty cache, every analysis is compiled and checked before the server is healthy.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10m \
    CMD ["python", "-m", "evidax_service.probe"]
ENTRYPOINT ["evidax"]
CMD ["serve"]

FROM runtime AS cuda
COPY --from=cuda-build /opt/evidax /opt/evidax
ENV EVIDAX_DEVICE=gpu \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=cpu-build /opt/evidax /opt/evidax
ENV EVIDAX_DEVICE=cpu
