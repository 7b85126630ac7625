# docker build --target cpu .   (the default)
# docker build --target gpu .   (the wheels bring CUDA; the host needs only NVIDIA's driver and toolkit)
# --build-arg LEAVE_OUT="av pillow-heif pillow-jxl-plugin" drops the packages that hold GPL code.

FROM python:3.11-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/ticnn/bin:$PATH
RUN python -m venv /opt/ticnn
WORKDIR /src
COPY requirements requirements

FROM build AS build-cpu
# PyPI's torch is a CUDA build of several GB.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-deps --index-url "$TORCH_INDEX" "$(grep '^torch==' requirements/torch.txt)" \
    && pip install -r requirements/cpu.txt -r requirements/services.txt
COPY . .
ARG LEAVE_OUT
RUN pip install --no-deps . && { [ -z "$LEAVE_OUT" ] || pip uninstall -y $LEAVE_OUT; }

FROM build AS build-gpu
# On a GPU, siglip2 runs in transformers.
RUN pip install -r requirements/gpu.txt -r requirements/services.txt \
    -r requirements/transformers.txt
COPY . .
ARG LEAVE_OUT
RUN pip install --no-deps . && { [ -z "$LEAVE_OUT" ] || pip uninstall -y $LEAVE_OUT; }

FROM python:3.11-slim AS runtime
RUN useradd --uid 1000 --create-home ticnn && install -d -o ticnn -g ticnn /data
# Downloaded models and compiled loops lie in the volume, so a new container finds them there.
ENV PATH=/opt/ticnn/bin:$PATH \
    HF_HOME=/data/cache/huggingface \
    NUMBA_CACHE_DIR=/data/cache/numba \
    TORCH_HOME=/data/cache/torch \
    TICNN_COLLECTION=/data/collection \
    TICNN_ROOTS=/photos \
    TICNN_HOST=0.0.0.0
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import os, urllib.request as u; u.urlopen('http://127.0.0.1:%s/readyz' % os.environ.get('TICNN_PORT', 8000))"]
ENTRYPOINT ["ticnn"]
CMD ["serve"]

FROM runtime AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-gpu /opt/ticnn /opt/ticnn

FROM runtime AS cpu
COPY --from=build-cpu /opt/ticnn /opt/ticnn
