#!/usr/bin/env bash
# Gets what pip cannot: Open3D's system libraries, and a MinIO server for the tests.
# Where it cannot either, it says what to install and lets the rest of the set-up go on.
set -uo pipefail
cd "$(dirname "$0")/.."

if ! .venv/bin/python -c 'import open3d' 2>/dev/null; then
  libraries=(libusb-1.0-0 libegl1 libgl1 libx11-6 libudev1 libidn2-0 libgomp1)
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo --non-interactive)
  if command -v apt-get >/dev/null; then
    echo "Installing Open3D's system libraries"
    "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq "${libraries[@]}" >/dev/null
  fi
  .venv/bin/python -c 'import open3d' ||
    echo "The demo and scenes without a cloud need Open3D. On Debian or Ubuntu: sudo apt-get install ${libraries[*]}" >&2
fi

if ! command -v minio >/dev/null && [ ! -x .venv/minio/bin/minio ]; then
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "Installing MinIO from conda-forge"
    "$conda" create --yes --quiet --prefix "$PWD/.venv/minio" --override-channels --channel conda-forge minio-server >/dev/null
  fi
  [ -x .venv/minio/bin/minio ] ||
    echo "The S3 tests need MinIO: put 'minio' on PATH, or install micromamba and run 'make setup' again." >&2
fi
exit 0
