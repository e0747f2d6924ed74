// Compiled once per instruction set, with LINREG_ISA set to its name.
#include "kernels/chebyshev.hpp"
#include "kernels/descent.hpp"
#include "kernels/effects.hpp"
#include "kernels/gram.hpp"
#include "kernels/gram_strips.hpp"
#include "kernels/log_weights.hpp"
#include "kernels/path_squares.hpp"
#include "kernels/precise_gram.hpp"
#include "kernels/project.hpp"
#include "kernels/residual_strips.hpp"
#include "kernels/residuals.hpp"
#include "kernels/row_products.hpp"
#include "kernels/row_updates.hpp"
#include "kernels/scores.hpp"

#define LINREG_QUOTE(name) #name
#define LINREG_NAME_OF(isa) LINREG_QUOTE(isa)

namespace linreg {
inline namespace LINREG_ISA {

extern const LaneKernels kLaneKernels;

extern const Kernels kKernels = {LINREG_NAME_OF(LINREG_ISA),
                                 gram,
                                 gram_strips,
                                 precise_gram,
                                 precise_gram_strips,
                                 residuals,
                                 residual_strips,
                                 write_residuals,
                                 weigh_squares,
                                 path_squares,
                                 project,
                                 score_products,
                                 score_pairs,
                                 row_products,
                                 combine_rows,
                                 project_exactly,
                                 combine_exactly,
                                 add_product,
                                 subtract_rows,
                                 subtract_precise_rows,
                                 descend,
                                 log_weights,
                                 log_scratch,
                                 find_extremes,
                                 subtract_effects,
                                 effect_scratch,
                                 widen_span,
                                 evaluate_series,
                                 write_basis,
                                 basis_scratch,
                                 &kLaneKernels};

}  // namespace LINREG_ISA
}  // namespace linreg
