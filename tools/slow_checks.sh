#!/usr/bin/env bash
# The checks too slow for .ci/run: tools/slow_checks.sh [core] [cross] [wheel] [scale], by default all.
# For x86-64 Debian with: clang g++-aarch64-linux-gnu qemu-user. PYTHONS lists the interpreters to
# try, the oldest first, and `wheel` also needs actionlint.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/tools"
"$scratch/tools/bin/pip" install --quiet cmake ninja uv build auditwheel patchelf ziglang
export PATH="$scratch/tools/bin:$PATH" NUMBA_CACHE_DIR="$scratch/numba"

core() {
  tools/core_tests.sh address "-O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
  RUNNER="setarch -R" tools/core_tests.sh thread "-O1 -fsanitize=thread"
  tools/core_tests.sh clang -O3 -DCMAKE_CXX_COMPILER=clang++
  tools/core_tests.sh plain-arrays "-O1 -DLINREG_PLAIN_ARRAYS" -DLINREG_X86=OFF  # as for MSVC
  RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" tools/core_tests.sh aarch64 -O3 \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
}

# Configures, compiles and links the core and its tests for other systems, with Zig's Clang.
cross() {
  zig=$("$scratch/tools/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
  printf '#!/bin/sh\nexec %s ar "$@"\n' "$zig" >"$scratch/ar" && chmod +x "$scratch/ar"
  for target in Darwin:aarch64-macos Windows:x86_64-windows-gnu Linux:aarch64-linux-gnu; do
    CXX="$zig c++ -target ${target#*:}" cmake -S . -B "$scratch/${target#*:}" -G Ninja \
      -DCMAKE_SYSTEM_NAME="${target%:*}" -DCMAKE_AR="$scratch/ar" -DCMAKE_RANLIB=true \
      -DCMAKE_LINK_DEPENDS_USE_LINKER=OFF -DCMAKE_CXX_FLAGS=-O1 -DLINREG_TESTS=ON -DLINREG_WERROR=ON >/dev/null
    cmake --build "$scratch/${target#*:}" | { grep -v '^\[' || true; }
    echo "Compiled for ${target#*:}."
  done
}

# install NAME PYTHON [uv options] REQUIREMENT makes an environment and moves into it.
install() {
  uv venv --quiet --python "$2" "$scratch/$1"
  cd "$scratch/$1"
  uv pip install --quiet --compile-bytecode --python bin/python "${@:3}"
}

tour() {
  for backend in native numba; do
    LINREG_FAST_BACKEND=$backend bin/python "$root/examples/tour.py" | grep "RMSE 6.7 kg"
  done
}

wheel() {
  actionlint
  read -ra pythons <<<"${PYTHONS:-python3.11 python3.12 python3.13 python3.14 python3.14t}"
  for python in "${pythons[@]}"; do
    tag=$("$python" -c 'import sys; print("cp%d%d" % sys.version_info[:2] + sys.abiflags)')
    (install "build-$tag" "$python" build ziglang && cd "$root" && "$scratch/build-$tag/bin/python" tools/wheel.py 2>&1 | tail -n 2)
    built=$(ls -t "$root"/dist/*-"$tag"-manylinux*.whl | head -n 1)
    echo "The wheel on $tag:"
    (install "$tag" "$python" "$built[plot]" && tour)
    oldest=${oldest:-$built}
  done

  echo "From a git URL:"
  (install git "${pythons[0]}" "linreg_fast[plot] @ git+file://$root" && tour)

  echo "With the lowest versions of the dependencies:"
  (install lowest "${pythons[0]}" --resolution lowest-direct -r "$root/pyproject.toml" --extra test --no-sources "$oldest" \
    && tour && bin/python "$root/tools/smoke.py" native numba)

  cd "$scratch/lowest"
  for cpu in Nehalem Haswell; do
    echo "On an emulated $cpu:"
    qemu-x86_64 -cpu "$cpu" bin/python "$root/tools/smoke.py" native 2>&1 | grep -v "TCG doesn't support"
  done

  echo "From a read-only install, with nowhere to cache:"
  unshare --map-root-user --mount sh -c "mount --bind -o ro $PWD $PWD && cd $PWD &&
    env -u NUMBA_CACHE_DIR -u XDG_CACHE_HOME HOME=$PWD bin/python $root/tools/smoke.py numba"
  cd "$root"
}

scale() {
  (install scale python3 "$root" && bin/python "$root/tools/scale.py")
}

for check in ${@:-core cross wheel scale}; do "$check"; done
echo "All passed."
