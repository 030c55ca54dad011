#!/usr/bin/env bash
# On x86 Debian 12: unpack an aarch64 Python, the runtime's libraries and the C binding's into a folder, for qemu-user.
set -euo pipefail
root=$PWD/$1
rm -rf "$root" "$root.apt"
mkdir -p "$root/proc" "$root.apt"/{lists,archives}/partial
touch "$root.apt/status"

# With a state of its own, apt changes nothing on this machine.
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$root.apt" -o Dir::State::status="$root.apt/status" -o Dir::Cache="$root.apt"
    -o Debug::NoLocking=true)
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends \
    python3.11 libstdc++6 libjansson-dev libutf8proc-dev libpng-dev libssl-dev
for package in "$root.apt"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
find "$root" -type l -lname '/*' -exec sh -c 'ln -sfn "$1$(readlink "$2")" "$2"' sh "$root" {} \;
rm -rf "$root.apt"

# Unlike pip, uv chooses among the pins by the target's Python.
.venv/bin/uv pip install --quiet --target "$root/wheels" --constraints constraints.txt --only-binary :all: \
    --python .venv --python-version 3.11 --python-platform aarch64-manylinux_2_36 --requirements pyproject.toml
mkdir -p "$root/onnxruntime/lib"
for name in libonnxruntime.so{,.1}; do
    ln -s "$root"/wheels/onnxruntime/capi/libonnxruntime.so.1.* "$root/onnxruntime/lib/$name"
done

# ONNX Runtime reads this file, and crashes if it describes the host. These are a Cortex-A76's lines.
for ((core = 0; core < $(nproc --all); core++)); do
    printf 'processor\t: %d\nFeatures\t: fp asimd fphp asimdhp asimddp\nCPU implementer\t: 0x41\n' "$core"
    printf 'CPU architecture: 8\nCPU variant\t: 0x4\nCPU part\t: 0xd0b\nCPU revision\t: 1\n\n'
done > "$root/proc/cpuinfo"
