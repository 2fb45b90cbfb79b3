# With the ZED SDK: docker build -f deploy/cuda.Dockerfile -t ballsight .
# The image's CUDA and ONNX Runtime's must be of one major version.
ARG ZED_IMAGE=stereolabs/zed:5.1-runtime-cuda12.8-ubuntu24.04
FROM ${ZED_IMAGE}
ARG ONNXRUNTIME="onnxruntime-gpu[cuda,cudnn]==1.26.0"
# The image's own Python is too old, so uv fetches another.
RUN apt-get update && apt-get install -y --no-install-recommends pipx && rm -rf /var/lib/apt/lists/*
COPY . /source
ENV PATH=/opt/ballsight/bin:$PATH NUMBA_CACHE_DIR=/var/cache/ballsight/numba XDG_CACHE_HOME=/var/cache
WORKDIR /tmp
# The SDK's script comes first, since it installs the newest NumPy, which may be too new for numba.
RUN pipx run uv venv --seed --python 3.14 /opt/ballsight \
    && pip install --no-cache-dir requests \
    && python /usr/local/zed/get_python_api.py \
    && pip install --no-cache-dir /source "${ONNXRUNTIME}" \
    && ballsight bench --device cpu --duration 1
ENTRYPOINT ["ballsight"]
CMD ["run", "zed", "--config", "/etc/ballsight/robot.toml", "--device", "cuda"]
