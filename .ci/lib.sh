# Shared by the scripts in this folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export HANDLOOP_SHARED=${HANDLOOP_SHARED:-$PWD/../shared}
# No check may use a real key, or a model or address that the environment names.
for variable in $(compgen -e | grep -E '_API_KEY$|_BASE_URL$|^AZURE_OPENAI_ENDPOINT$|^AWS_ENDPOINT_URL|^HANDLOOP_MODEL$' || true); do unset "$variable"; done

# Each check builds once, so an incremental cache would only take gigabytes of disk.
export CARGO_INCREMENTAL=${CARGO_INCREMENTAL:-0}

step() { printf '\n== %s\n' "$*"; }

# Installs Debian's packages.
debian() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

has_shared() {
  [[ -d $HANDLOOP_SHARED ]] || { echo "SKIPPED: there is no folder $HANDLOOP_SHARED"; return 1; }
}

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# Waits until a command succeeds. Takes a server's process id and its log, then the command.
wait_for() {
  local waited=0
  until "${@:3}" >/dev/null 2>&1; do
    if ! kill -0 "$1" 2>/dev/null || ((++waited > 1500)); then
      cat "$2"
      echo "the server did not start"
      exit 1
    fi
    sleep 1
  done
}

# Runs a command with a real model on loopback, whose address is in HANDLOOP_TEST_URL.
with_model_server() (
  port=$(free_port) log=$(mktemp)
  bash "$HANDLOOP_SHARED/local-model/serve" "$port" >"$log" 2>&1 &
  server=$!
  trap 'kill "$server" 2>/dev/null; wait "$server" 2>/dev/null || true; rm -f "$log"' EXIT
  wait_for "$server" "$log" curl -sf --noproxy '*' "http://127.0.0.1:$port/health"
  HANDLOOP_TEST_URL=http://127.0.0.1:$port/v1 "$@"
)
