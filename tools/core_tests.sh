#!/usr/bin/env bash
# Builds and runs the C++ tests: tools/core_tests.sh NAME "COMPILER FLAGS" [CMake options].
# RUNNER names an emulator, if one is needed.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=build/core-$1
cmake --fresh -S . -B "$folder" -G Ninja -DLINREG_TESTS=ON -DLINREG_WERROR=ON -DCMAKE_CXX_FLAGS="$2" "${@:3}" >/dev/null
cmake --build "$folder" --parallel "$(nproc)" | { grep -v '^\[' || true; }
echo "C++ tests, $1:"
${RUNNER:-} "$folder/cpp/tests/core_tests"
