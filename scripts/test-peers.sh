#!/usr/bin/env bash
# Runs test/peers. The peers are real servers that would call the internet, so they get a network with only loopback.
set -euo pipefail
cd "$(dirname "$0")/.."
tests=(npx vitest run --mode peers --reporter verbose "$@")
# With no peer installed, each test says that it is skipped, and that needs no Linux.
[ -d .peers ] || exec "${tests[@]}"
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "${tests[@]}"
