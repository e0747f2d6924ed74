cmake_minimum_required(VERSION 3.24)
project(linreg_fast LANGUAGES CXX)

option(LINREG_WERROR "Treat compiler warnings as errors" OFF)
option(LINREG_TESTS "Build the C++ tests instead of the Python extension" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could inline code across instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${LINREG_WERROR})
include_directories(cpp)

# Implicit fusing of a * b + c would break the error-free transforms.
if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options(/clang:-ffp-contract=off /clang:-fno-math-errno /clang:-O3)
else()
  add_compile_options(/fp:precise)
endif()
if(WIN32)
  # Without the second, std::mutex crashes if another package has loaded an older runtime.
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
endif()

find_package(Threads REQUIRED)
add_library(linreg_core STATIC
  cpp/runtime/pool.cpp
  cpp/kernels/dispatch.cpp
  cpp/linalg/centred_rows.cpp
  cpp/linalg/cholesky.cpp
  cpp/linalg/moments.cpp
  cpp/linalg/null_space.cpp
  cpp/linalg/passes.cpp
  cpp/linalg/pivoted.cpp
  cpp/linalg/residuals.cpp
  cpp/linalg/summary.cpp
  cpp/solvers/after_fits.cpp
  cpp/solvers/basis.cpp
  cpp/solvers/dependence.cpp
  cpp/solvers/descent.cpp
  cpp/solvers/factored.cpp
  cpp/solvers/float64.cpp
  cpp/solvers/labels.cpp
  cpp/solvers/least_squares.cpp
  cpp/solvers/levels.cpp
  cpp/solvers/line.cpp
  cpp/solvers/member.cpp
  cpp/solvers/members.cpp
  cpp/solvers/normal_equations.cpp
  cpp/solvers/pilot.cpp
  cpp/solvers/polynomial.cpp
  cpp/solvers/polynomial_stack.cpp
  cpp/solvers/precise.cpp
  cpp/solvers/precise_windows.cpp
  cpp/solvers/refinement.cpp
  cpp/solvers/rolling.cpp
  cpp/solvers/sandwich.cpp
  cpp/solvers/scatter.cpp
  cpp/solvers/solution.cpp
  cpp/solvers/wide.cpp)
target_link_libraries(linreg_core PUBLIC Threads::Threads)

# Compiles the kernels once more, under the name `isa` and with the remaining arguments as flags.
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT
    ${PROJECT_SOURCE_DIR}/cpp/kernels/isa.cpp ${PROJECT_SOURCE_DIR}/cpp/kernels/isa_lanes.cpp)
  target_compile_definitions(kernels_${isa} PRIVATE LINREG_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_sources(linreg_core PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

add_kernels(baseline)
include(CheckCXXSourceCompiles)
# MSVC does not define this, and has no vector types for the wider kernels either.
check_cxx_source_compiles("
  #ifndef __x86_64__
  #error
  #endif
  int main() {}" LINREG_X86)
if(LINREG_X86)
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl)
  target_compile_definitions(linreg_core PUBLIC LINREG_X86_KERNELS)
endif()

if(LINREG_TESTS)
  add_subdirectory(cpp/tests)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_linreg_fast_native
  cpp/bindings/arrow.cpp
  cpp/bindings/errors.cpp
  cpp/bindings/evaluation.cpp
  cpp/bindings/fits.cpp
  cpp/bindings/gil.cpp
  cpp/bindings/levels.cpp
  cpp/bindings/many_fits.cpp
  cpp/bindings/module.cpp
  cpp/bindings/polynomials.cpp
  cpp/bindings/records.cpp
  cpp/bindings/runtime.cpp
  cpp/bindings/table.cpp
  cpp/bindings/take_gil.cpp)
if(NOT WIN32)
  set_source_files_properties(cpp/bindings/take_gil.cpp PROPERTIES COMPILE_OPTIONS -fno-exceptions)
endif()
target_link_libraries(_linreg_fast_native PRIVATE linreg_core)
install(TARGETS _linreg_fast_native DESTINATION linreg_fast)
