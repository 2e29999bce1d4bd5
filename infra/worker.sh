#!/bin/sh
# Deploys the flows to the server in PREFECT_API_URL, and starts a worker with this script's arguments.
set -eu
cd "$(dirname "$0")/.."
if [ -n "${PROTORAD_SETTINGS:-}" ]; then
    printf '%s\n' "$PROTORAD_SETTINGS" > "$PROTORAD_WORKSPACE/protorad.yaml"
fi
export DO_NOT_TRACK=1
prefect work-pool create protorad --type process --overwrite
prefect --no-prompt deploy --all
exec prefect worker start --pool protorad "$@"
