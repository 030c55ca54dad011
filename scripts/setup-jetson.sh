#!/usr/bin/env bash
# Install the runtime, and no torch, into a virtual environment that can see JetPack's TensorRT.
set -euo pipefail
environment=$1
# JetPack's TensorRT serves only the system's Python, which need not be the first on the PATH.
PYTHON=${PYTHON:-/usr/bin/python3}

fail() {
    echo "Error: $*" >&2
    exit 1
}

"$PYTHON" -c 'import tensorrt' ||
    fail "$PYTHON cannot import JetPack's TensorRT, for the reason above. If it is missing, run:" \
        "sudo apt install nvidia-jetpack python3-venv"
major=$("$PYTHON" -c 'import json, sys; print(json.load(open(sys.argv[1]))["cuda"]["version"].split(".")[0])' \
    "$CUDA_HOME/version.json" 2> /dev/null) ||
    fail "$CUDA_HOME/version.json does not give CUDA's version. Name its folder: make setup-jetson CUDA_HOME=..."

"$PYTHON" -m venv --system-site-packages "$environment"
"$environment/bin/pip" install --upgrade pip
# pytest is for `make device-check`.
"$environment/bin/pip" install . "cuda-bindings==$major.*" "pytest>=8.2"
echo "Installed. Next: . $environment/bin/activate"
