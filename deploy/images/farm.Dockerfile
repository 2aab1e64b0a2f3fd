# The scheduler, the workers and light jobs. With QEMU's packages as EXTRA_PACKAGES, also a VM pod,
# and with PyTorch and its kin as EXTRA_PYTHON, a trainer.
ARG BASE=debian:12-slim
FROM $BASE
ARG DEBIAN_FRONTEND=noninteractive
ARG PIP_CERT
ARG PIP_INDEX_URL
ENV PATH=/opt/deskfarm/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1 \
    DESKFARM_CACHE=/var/cache/deskfarm DESKFARM_HOME=/tmp/deskfarm

RUN apt-get -qq update \
 && apt-get -qq install --no-install-recommends \
    bubblewrap ca-certificates catatonit python3-venv tzdata \
 && rm -r /var/lib/apt/lists/* \
 && useradd --uid 1000 --home-dir /tmp deskfarm \
 && python3 -m venv /opt/deskfarm

COPY requirements.txt constraints.txt /opt/deskfarm/
RUN pip install --quiet --no-compile -r /opt/deskfarm/requirements.txt -c /opt/deskfarm/constraints.txt

ARG EXTRA_PACKAGES
RUN [ -z "$EXTRA_PACKAGES" ] || { apt-get -qq update \
 && apt-get -qq install --no-install-recommends $EXTRA_PACKAGES && rm -r /var/lib/apt/lists/*; }

ARG EXTRA_PYTHON
ARG PIP_FIND_LINKS
RUN [ -z "$EXTRA_PYTHON" ] || pip install --quiet $EXTRA_PYTHON -c /opt/deskfarm/constraints.txt

# The desktop image whose graders to install, if any.
ARG GRADERS
COPY *.whl finish.py /opt/deskfarm/
RUN pip install --quiet --no-deps /opt/deskfarm/*.whl && python /opt/deskfarm/finish.py $GRADERS

# GKE mounts a GPU's driver here, and leaves it to the image to look for it.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    PATH=$PATH:/usr/local/nvidia/bin NVIDIA_DRIVER_CAPABILITIES=compute,utility

USER 1000:1000
ENTRYPOINT ["catatonit", "--"]
CMD ["deskfarm", "--help"]
