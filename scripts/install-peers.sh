#!/usr/bin/env bash
# Unpacks Debian unstable's Synapse and snac2, with every library that they need, into .peers/ for
# "npm run test:peers". It needs apt, but not root: nothing is installed, and no package's scripts are run.
set -euo pipefail
peers=$(cd "$(dirname "$0")/.." && pwd)/.peers
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With an empty list of installed packages, apt downloads all that the two depend on.
mkdir -p "$work"/{lists/partial,archives/partial,parts,root}
touch "$work/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian unstable main" \
  >"$work/sources.list"
apt=(apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/parts"
  -o Dir::State::Lists="$work/lists" -o Dir::State::Status="$work/status" -o Dir::Cache="$work")
"${apt[@]}" update --error-on=any
"${apt[@]}" install --download-only --no-install-recommends matrix-synapse snac2

for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
rm -rf "$peers"
mv "$work/root" "$peers"
for package in "$work"/archives/{matrix-synapse,snac2}_*.deb; do dpkg-deb --show "$package"; done
