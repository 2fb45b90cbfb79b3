# A USB ZED as a UVC camera, without the SDK: docker build -f deploy/cpu.Dockerfile -t ballsight .
FROM python:3.14-slim
COPY . /source
RUN pip install --no-cache-dir "/source[cpu]" && useradd --create-home --groups video ballsight
USER ballsight
ENV NUMBA_CACHE_DIR=/home/ballsight/numba
# Compiles now, so that a container starts in seconds.
RUN ballsight bench --device cpu --duration 1
ENTRYPOINT ["ballsight"]
CMD ["run", "/dev/video0", "--config", "/etc/ballsight/robot.toml", "--device", "cpu"]
