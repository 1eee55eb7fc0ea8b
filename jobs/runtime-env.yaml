# For nodes that have Ray 2.53 or later, but not this project's dependencies:
#   ray job submit --runtime-env jobs/runtime-env.yaml --working-dir . -- python jobs/label.py …
# Each node installs them once, in the versions of requirements.lock, which leaves Ray as it is.
pip:
  - -c ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/requirements.lock
  - ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}
config:
  setup_timeout_seconds: 1800
