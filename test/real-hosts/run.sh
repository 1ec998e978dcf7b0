#!/usr/bin/env bash
# Installs the real agent hosts and this package, then runs the tests beside this file with no network.
# Arguments go to vitest. It needs Linux, git, tmux and iproute2.
set -euo pipefail
cd "$(dirname "$0")/../.."
install=(npm install --no-audit --no-fund --loglevel=error)

export TEST_HOSTS="$PWD/node_modules/.cache/real-hosts"
"${install[@]}" --prefix "$TEST_HOSTS" --ignore-scripts --save-exact \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0

# Codex does not make its helper programs in a home under /tmp.
TEST_FOLDER=$(mktemp -d /var/tmp/technocore-XXXXXX)
export TEST_FOLDER
trap 'rm -rf "$TEST_FOLDER"' EXIT

npm pack --loglevel=error --pack-destination "$TEST_FOLDER" >/dev/null
"${install[@]}" --global --prefix "$TEST_FOLDER/from a tarball" "$TEST_FOLDER"/*.tgz

# A new repository holds the working tree, so that changes are tested before they are committed.
git init --quiet --bare "$TEST_FOLDER/source.git"
git=(git --git-dir "$TEST_FOLDER/source.git" --work-tree . -c user.name=test -c user.email=test@localhost)
"${git[@]}" add --all
"${git[@]}" commit --quiet --no-gpg-sign --no-verify --message "The working tree"
"${install[@]}" --prefix "$TEST_FOLDER/from git's URL" "git+file://$TEST_FOLDER/source.git"

# The process namespace ends every server and daemon that a host leaves behind.
unshare --map-root-user --net --pid --fork --kill-child --mount-proc \
  bash -c 'PATH="$PATH:/usr/sbin" ip link set lo up && npx vitest run --config test/real-hosts/vitest.config.ts "$@"; exit' - "$@"
