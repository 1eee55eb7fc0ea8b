#!/usr/bin/env bash
# Usage: install.sh [cpu|cuda]
# Installs the project's pinned dependencies on a node or in an image, and keeps its Ray. It needs only
# pyproject.toml and requirements.lock, one folder up.
set -euo pipefail
cd "$(dirname "$0")/.."

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends \
  libusb-1.0-0 libegl1 libgl1 libx11-6 libudev1 libidn2-0 libgomp1 # for Open3D

install=(python -m pip install --quiet --no-cache-dir --constraint requirements.lock)
if [ "${1:-cpu}" = cpu ]; then # PyPI's build brings gigabytes of CUDA
  "${install[@]}" --no-deps --index-url https://download.pytorch.org/whl/cpu torch
fi
list='import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")'
mapfile -t dependencies < <(python -c "$list")
# The AWS autoscaler needs boto3, whose releases follow botocore's.
"${install[@]}" "${dependencies[@]}" "$(sed -n 's/^botocore==/boto3==/p' requirements.lock)"
