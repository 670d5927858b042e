#!/usr/bin/env bash
# Runs Python as Windows has it, under Wine, or as 64-bit ARM has it, under qemu, with this clone
# and its test dependencies. On first use it sets that up in build/SYSTEM. It needs Debian or Ubuntu
# on x86-64 with uv on the PATH, and for Windows micromamba.
#
#     scripts/emulate.sh windows -m featmill --help
#     scripts/emulate.sh arm -m pytest tests/kernels
set -euo pipefail
clone=$(cd "$(dirname "$0")/.." && pwd)
system=$1
shift
home=${EMULATED:-$clone/build}/$system

need() { # a command, and the Debian packages that bring it
    command -v "$1" >/dev/null && return
    shift
    local sudo=sudo
    [[ $EUID != 0 ]] || sudo=
    $sudo apt-get update -qq
    $sudo apt-get install -qq --yes --no-install-recommends "$@"
}

libraries() { # where to, and for which platform and Python
    cmp --silent "$clone/pyproject.toml" "$home/pyproject.toml" && return
    uv pip install --quiet --compile-bytecode --target "$1" --python-platform "$2" \
        --python-version "$3" --requirement "$clone/pyproject.toml" --extra test
    cp "$clone/pyproject.toml" "$home/"
}

windows() {
    need wine wine wine64
    export WINEPREFIX=$home/wine WINEDLLOVERRIDES='mscoree=;mshtml=;winedbg.exe=;ucrtbase=n,b' WINEDEBUG=-all
    if [[ ! -d $WINEPREFIX ]]; then
        micromamba create --quiet --yes --prefix "$home/python" --platform win-64 \
            --override-channels --channel conda-forge python=3.12
        rm -rf "$home/python/lib" # which would hide Lib
        # Wine 8 aborts in these two, and Python does without them.
        rm "$home/python/DLLs/_wmi.pyd"
        echo 'import _winapi; del _winapi.CopyFile2' >"$home/python/Lib/site-packages/wine.pth"
        wine winecfg -v win10
    fi
    libraries "$home/python/Lib/site-packages" x86_64-pc-windows-msvc 3.12
    export PYTHONPATH=Z:$clone WINEPATH=Z:$home/python/Library/bin
    # Python does not start under Wine unless its streams are pipes.
    { true | wine "$home/python/python.exe" "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat
}

arm() {
    need qemu-aarch64 qemu-user
    local root=$home/root
    if [[ ! -x $home/python ]]; then
        mkdir -p "$home"/apt/{lists/partial,archives/partial} "$root"
        touch "$home/apt/status"
        local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
            -o APT::Sandbox::User=root -o "Dir::Cache=$home/apt" -o "Dir::State=$home/apt"
            -o "Dir::State::status=$home/apt/status")
        "${apt[@]}" update
        "${apt[@]}" install --yes --download-only --no-install-recommends python3 libstdc++6 libgomp1
        for package in "$home"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
        # The tests start sys.executable, which must therefore be something that this machine runs.
        printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L %q -0 %q %q "$@"\n' \
            "$root" "$home/python" "$(realpath "$root/usr/bin/python3")" >"$home/python"
        chmod +x "$home/python"
    fi
    local version
    version=$(basename "$(realpath "$root/usr/bin/python3")")
    libraries "$root/usr/lib/python3/dist-packages" aarch64-manylinux_2_31 "${version#python}"
    PYTHONHOME=$root/usr PYTHONPATH=$clone exec "$home/python" "$@"
}

"$system" "$@"
