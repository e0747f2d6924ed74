# The widest kernels' logic in code that any CPU runs, for machines without AVX-512.
if(LINREG_X86)
  add_kernels(wide -mavx2 -mfma -DLINREG_LANES=8)
else()
  add_kernels(wide -DLINREG_LANES=8)
endif()
add_executable(core_tests main.cpp fits.cpp many_fits.cpp polynomials.cpp pool.cpp)
target_link_libraries(core_tests PRIVATE linreg_core)
