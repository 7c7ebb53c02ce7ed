#!/bin/sh
# Installs the pinned tools into .tools/. Run it through `make tools`.
# With the argument `scanners` it installs only those, which the demo and the sandbox do without.
set -eu

pins=$(cd "$(dirname "$0")" && pwd)
tools=$(cd "$pins/../.." && pwd)/.tools
missing=

lacks() {
    echo "error: $1" >&2
    missing=yes
}

need() {
    command -v "$1" >/dev/null || lacks "$1 is not on PATH. $2"
}

[ "$(uname -sm)" = "Linux x86_64" ] || lacks "the sandbox needs Linux on x86_64, and this is $(uname -sm)."
need cargo "Install Rust with rustup: https://rustup.rs"
need cc "Install a C compiler, such as Debian's build-essential."
need git "Install it with your package manager."
need micromamba "See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
[ -z "$missing" ] || exit 1

mkdir -p "$tools/bin"

# Usage: from_conda FOLDER ARGUMENT...
from_conda() {
    folder=$tools/$1
    shift
    rm -rf "$folder"
    micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge "$@" \
        >"$folder.log" 2>&1 || { cat "$folder.log" >&2; exit 1; }
}

# Usage: one_from_conda FOLDER PIN
one_from_conda() {
    [ "$2" != "$(cat "$tools/$1/pins" 2>/dev/null)" ] || return 0
    echo "Installing ${2%%=*} from conda-forge"
    from_conda "$@"
    echo "$2" >"$tools/$1/pins"
}

# Usage: from_pypi FOLDER PINS DESCRIPTION
from_pypi() {
    wanted=$(cat "$tools/python/pins" "$pins/$2" | cksum)
    [ "$wanted" != "$(cat "$tools/$1/pins" 2>/dev/null)" ] || return 0
    echo "Installing $3 from PyPI"
    "$tools/python/bin/python3" -m venv --clear "$tools/$1"
    "$tools/$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins/$2"
    echo "$wanted" >"$tools/$1/pins"
}

# Each part keeps a copy of its pins, and is installed again only when they differ.
if [ "${1-}" = scanners ]; then
    # Apart, because it needs an older boto3 than the emulator does.
    from_pypi checkov checkov.txt Checkov
    one_from_conda deny cargo-deny=0.19.0
    one_from_conda actionlint actionlint=1.7.12
    exit
fi

wanted=$(cat "$pins/conda.txt" "$pins/aws-provider.sh" | cksum)
if [ "$wanted" != "$(cat "$tools/conda/pins" 2>/dev/null)" ]; then
    echo "Installing OpenTofu, Terraform, providers and linters from conda-forge (470 MB)"
    from_conda conda --file "$pins/conda.txt"
    # The tools hash a provider's folder at every command, and this one is 1.3 GB. So it moves out, and a
    # script starts it. With less garbage collection too, a plan takes about half of the time.
    aws=$(echo "$tools"/conda/plugins/registry.terraform.io/hashicorp/aws/*/*/terraform-provider-aws*)
    mv "$aws" "$tools/conda/plugins/aws"
    cp "$pins/aws-provider.sh" "$aws"
    # Hard links, because a mirror's search follows no symbolic link.
    cp -al "$tools/conda/plugins/registry.terraform.io" "$tools/conda/plugins/registry.opentofu.org"
    echo "$wanted" >"$tools/conda/pins"
fi

# Python takes a third of the scenarios' time, and a system's own is often built with little optimisation.
one_from_conda python python=3.13.16
from_pypi venv requirements.txt "MiniStack, cargo-lambda and the test tools"

node=nodejs=22.22.3
wanted=$(echo "$node" | cat - "$pins/package-lock.json" | cksum)
if [ "$wanted" != "$(cat "$tools/evaluator/pins" 2>/dev/null)" ]; then
    echo "Installing Node.js from conda-forge and the IAM evaluator from npm"
    from_conda evaluator "$node"
    cp "$pins/package.json" "$pins/package-lock.json" "$tools/evaluator/"
    (cd "$tools/evaluator" && PATH=$PWD/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund --loglevel error >/dev/null)
    echo "$wanted" >"$tools/evaluator/pins"
fi

for name in bwrap shellcheck terraform terragrunt tflint tofu; do
    ln -sf "../conda/bin/$name" "$tools/bin/"
done
for name in aws cargo-lambda mypy pytest ruff; do
    ln -sf "../venv/bin/$name" "$tools/bin/"
done

ln -sf ../python/bin/python3 "$tools/bin/"

cat >"$tools/tofurc" <<EOF
provider_installation {
  filesystem_mirror {
    path = "$tools/conda/plugins"
  }
}
EOF
