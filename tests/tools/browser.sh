#!/bin/sh
# Installs what the report's tests need into .tools/browser/. Run it through `make test-browser`.
set -eu

pins=$(cd "$(dirname "$0")" && pwd)
tools=$(cd "$pins/../.." && pwd)/.tools
home=$tools/browser
biome=biome=2.4.10

find_chromium() {
    command -v chromium || command -v chromium-browser || command -v google-chrome
}

if ! find_chromium >/dev/null && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "Installing Chromium with apt-get"
    { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends chromium; } \
        >"$tools/chromium.log" 2>&1 || cat "$tools/chromium.log" >&2
fi
chromium=$(find_chromium) || {
    echo "error: the report's tests need chromium or google-chrome on PATH. On Debian: sudo apt-get install chromium" >&2
    exit 1
}

# All these pins bear on it, and so does this script.
wanted=$(cat "$tools/python/pins" "$pins/browser.txt" "$pins/requirements.txt" "$0" | cksum)
if [ "$wanted" != "$(cat "$home/pins" 2>/dev/null)" ]; then
    echo "Installing Playwright from PyPI and Biome from conda-forge"
    "$tools/python/bin/python3" -m venv --clear "$home"
    "$home/bin/pip" install --quiet --disable-pip-version-check --constraint "$pins/requirements.txt" \
        --requirement "$pins/browser.txt" pytest
    micromamba create --yes --prefix "$home/biome" --override-channels --channel conda-forge "$biome" \
        >"$home/biome.log" 2>&1 || { cat "$home/biome.log" >&2; exit 1; }
    echo "$wanted" >"$home/pins"
fi
ln -sf "$chromium" "$home/chromium"
