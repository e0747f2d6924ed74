// As isa.cpp, for the kernels of many fits. They take the longest to compile.
#include "kernels/fitted_values.hpp"
#include "kernels/masked_members.hpp"
#include "kernels/precise_members.hpp"
#include "kernels/robust.hpp"
#include "kernels/scatter.hpp"
#include "kernels/shared_members.hpp"
#include "kernels/window_tiles.hpp"
#include "kernels/windows.hpp"

namespace linreg {
inline namespace LINREG_ISA {

extern const LaneKernels kLaneKernels = {
    fit_members,     fit_members_precisely, fit_masked_members, member_scratch,
    masked_scratch,  fit_shared_members,    shared_scratch,     fit_windows,
    window_scratch,  fit_window_tiles,      tile_scratch,       scatter_rows,
    solve_scattered, scatter_scratch,       evaluate_rows,      evaluation_scratch,
    robust_errors,   robust_scratch};

}  // namespace LINREG_ISA
}  // namespace linreg
