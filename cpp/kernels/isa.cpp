// Compiled once per instruction set, with LINREG_ISA set to its name.
#include "kernels/chebyshev.hpp"
#include "kernels/descent.hpp"
#include "kernels/effects.hpp"
#include "kernels/fitted_values.hpp"
#include "kernels/gram.hpp"
#include "kernels/gram_strips.hpp"
#include "kernels/log_weights.hpp"
#include "kernels/masked_members.hpp"
#include "kernels/path_squares.hpp"
#include "kernels/precise_gram.hpp"
#include "kernels/precise_members.hpp"
#include "kernels/project.hpp"
#include "kernels/residual_strips.hpp"
#include "kernels/residuals.hpp"
#include "kernels/robust.hpp"
#include "kernels/row_products.hpp"
#include "kernels/row_updates.hpp"
#include "kernels/scatter.hpp"
#include "kernels/scores.hpp"
#include "kernels/shared_members.hpp"
#include "kernels/windows.hpp"

#define LINREG_DEFINE_KERNELS(isa)                             \
  extern const Kernels isa##_kernels = {#isa,                  \
                                        gram,                  \
                                        gram_strips,           \
                                        precise_gram,          \
                                        precise_gram_strips,   \
                                        residuals,             \
                                        residual_strips,       \
                                        write_residuals,       \
                                        weigh_squares,         \
                                        path_squares,          \
                                        project,               \
                                        score_products,        \
                                        score_pairs,           \
                                        row_products,          \
                                        combine_rows,          \
                                        project_exactly,       \
                                        combine_exactly,       \
                                        add_product,           \
                                        subtract_rows,         \
                                        subtract_precise_rows, \
                                        descend,               \
                                        log_weights,           \
                                        log_scratch,           \
                                        find_extremes,         \
                                        subtract_effects,      \
                                        effect_scratch,        \
                                        widen_span,            \
                                        evaluate_series,       \
                                        write_basis,           \
                                        basis_scratch,         \
                                        fit_members,           \
                                        fit_members_precisely, \
                                        fit_masked_members,    \
                                        member_scratch,        \
                                        masked_scratch,        \
                                        fit_shared_members,    \
                                        shared_scratch,        \
                                        fit_windows,           \
                                        window_scratch,        \
                                        scatter_rows,          \
                                        solve_scattered,       \
                                        scatter_scratch,       \
                                        evaluate_rows,         \
                                        evaluation_scratch,    \
                                        robust_errors,         \
                                        robust_scratch}
#define LINREG_EXPAND(macro, argument) macro(argument)

namespace linreg {
LINREG_EXPAND(LINREG_DEFINE_KERNELS, LINREG_ISA);
}
