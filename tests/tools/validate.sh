#!/bin/sh
# Usage: validate.sh [--test] TOOL DIRECTORY...
# Validates each module, or runs its tests, and leaves nothing behind in it.
set -eu

action=validate
if [ "$1" = --test ]; then
    action="test"
    shift
fi
tool=$1
shift

scratch=$(mktemp -d)
lock=
trap 'rm -rf "$scratch" "$lock"' EXIT

for directory; do
    echo "$tool $action $directory"
    export TF_DATA_DIR="$scratch/$directory"
    # The two tools name providers differently, so neither can use the other's lock file.
    lock=$directory/.terraform.lock.hcl
    rm -f "$lock"
    "$tool" -chdir="$directory" init -backend=false -input=false >/dev/null
    "$tool" -chdir="$directory" "$action"
    rm -f "$lock"
done
