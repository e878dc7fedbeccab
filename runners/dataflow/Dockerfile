# One image both launches the Flex template and runs its workers. `build` builds it.
FROM apache/beam_python3.11_sdk:2.77.0

COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

WORKDIR /source
COPY setup.py pyproject.toml MANIFEST.in requirements.txt README.md ./
COPY beam_ssj beam_ssj
RUN pip install --no-cache-dir ".[gcp,aws]"

WORKDIR /template
COPY runners/dataflow/*.py ./

# Numba uses a cached kernel only on the CPU name and features that it was compiled for. Both are
# fixed here, as the builder's differ from the workers'. The oldest N1 machines lack v3's AVX2.
ARG CPU=x86-64-v2
ENV NUMBA_CPU_NAME=$CPU
ENV NUMBA_CPU_FEATURES=+popcnt
ENV NUMBA_CACHE_DIR=/var/cache/beam_ssj
COPY examples examples
RUN python warm_up.py examples

# The image's own name, which the launcher gives to the workers.
ARG IMAGE
ENV BEAM_SSJ_IMAGE=$IMAGE
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/launcher.py
ENTRYPOINT ["/opt/apache/beam/boot"]
