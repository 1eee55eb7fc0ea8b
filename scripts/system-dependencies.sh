#!/usr/bin/env bash
# Gets what pip cannot: Open3D's system libraries, and MinIO, Azurite and Chromium for the tests.
# Where it cannot either, it says what to install and lets the rest of the set-up go on.
set -uo pipefail
cd "$(dirname "$0")/.."

apt_install() {
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo --non-interactive)
  command -v apt-get >/dev/null || return
  echo "Installing $*"
  "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

if ! .venv/bin/python -c 'import open3d' 2>/dev/null; then
  libraries=(libusb-1.0-0 libegl1 libgl1 libx11-6 libudev1 libidn2-0 libgomp1)
  apt_install "${libraries[@]}"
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

if [ ! -x .venv/azurite/node_modules/.bin/azurite-blob ]; then
  command -v npm >/dev/null || apt_install npm
  echo "Installing Azurite"
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix .venv/azurite azurite@3.35.0 ||
    echo "The Azure tests need Azurite: install npm, and run 'make setup' again." >&2
fi

has_chromium() { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null
has_chromium || apt_install chromium fonts-dejavu-core
has_chromium || echo "The browser tests need 'chromium' or 'google-chrome' on PATH." >&2
exit 0
