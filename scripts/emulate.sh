#!/usr/bin/env bash
# Runs Python as Windows has it, under Wine, or as 64-bit ARM has it, under qemu, with this clone
# and its test dependencies. On first use it sets that up in build/SYSTEM. It needs Debian or Ubuntu
# on x86-64 with uv and micromamba on the PATH.
#
#     scripts/emulate.sh windows -m featmill --help
#     scripts/emulate.sh arm -m pytest tests/kernels
set -euo pipefail
clone=$(cd "$(dirname "$0")/.." && pwd)
system=$1
shift
home=${EMULATED:-$clone/build}/$system
version=$(<"$clone/.python-version")

need() { # a command, and the Debian packages that bring it
    command -v "$1" >/dev/null && return
    shift
    local sudo=sudo
    [[ $EUID != 0 ]] || sudo=
    $sudo apt-get update -qq
    $sudo apt-get install -qq --yes --no-install-recommends "$@"
}

python_for() { # conda's name of a platform, and further packages
    micromamba create --quiet --yes --prefix "$home/python" --override-channels \
        --channel conda-forge "python=$version" "${@:2}" --platform "$1"
}

libraries() { # where to, and for which platform
    cmp --silent "$clone/pyproject.toml" "$home/pyproject.toml" && return
    uv pip install --quiet --compile-bytecode --target "$1" --python-platform "$2" \
        --python-version "$version" --requirement "$clone/pyproject.toml" --extra test
    cp "$clone/pyproject.toml" "$home/"
}

windows() {
    need wine wine wine64
    export WINEPREFIX=$home/wine WINEDLLOVERRIDES='mscoree=;mshtml=;winedbg.exe=;ucrtbase=n,b' WINEDEBUG=-all
    if [[ ! -d $WINEPREFIX ]]; then
        python_for win-64
        rm -rf "$home/python/lib" # which would hide Lib
        # Wine 8 aborts in these two, and Python does without them.
        rm "$home/python/DLLs/_wmi.pyd"
        echo 'import _winapi; del _winapi.CopyFile2' >"$home/python/Lib/site-packages/wine.pth"
        wine winecfg -v win10
    fi
    libraries "$home/python/Lib/site-packages" x86_64-pc-windows-msvc
    export PYTHONPATH=Z:$clone WINEPATH=Z:$home/python/Library/bin
    # Python does not start under Wine unless its streams are pipes.
    { true | wine "$home/python/python.exe" "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat
}

arm() {
    need qemu-aarch64 qemu-user
    local root=/usr/aarch64-linux-gnu
    need "$root/lib/ld-linux-aarch64.so.1" libc6-arm64-cross
    if [[ ! -x $home/run ]]; then
        python_for linux-aarch64 libstdcxx libgomp
        # The tests start sys.executable, which must therefore be something that this machine runs.
        printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L %q -0 %q %q "$@"\n' \
            "$root" "$home/run" "$home/python/bin/python$version" >"$home/run"
        chmod +x "$home/run"
    fi
    libraries "$home/python/lib/python$version/site-packages" aarch64-manylinux_2_31
    export G_SLICE=always-malloc # or qemu itself may hang in a forked process
    PYTHONHOME=$home/python PYTHONPATH=$clone exec "$home/run" "$@"
}

"$system" "$@"
