#!/bin/sh
# Makes FOLDER a clone of myna in which the tag `upstream` is the base and heron.lua is a pin.
set -eu
folder=${1:?usage: prepare.sh FOLDER}
example=$(cd "$(dirname "$0")" && pwd)

git -c advice.detachedHead=false clone --quiet -- "$example/../../../.." "$folder"
cd "$folder"
git update-ref refs/tags/upstream HEAD
git switch --quiet --create heron
cp "$example/heron.lua" architectures/
git add architectures/heron.lua
git -c user.name=example -c user.email=example@localhost -c commit.gpgSign=false \
  commit --quiet --message "Add the Heron architecture"

cp "$example/pins.toml" "$example/feature-checks.json" .
printf '\n[[pins]]\nname = "heron"\ncommit = "%s"\n' "$(git rev-parse HEAD)" >>pins.toml
