// The robust covariance of a single fit, in whitened coordinates. linreg_fast._backends.Backend
// documents these functions.
#pragma once

#include <vector>

#include "linalg/residuals.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// Returns the extreme rows. The scales of `residuals` are not read.
std::vector<Index> score_products(const Table& table, const ErrorTerms& terms, Residuals residuals,
                                  double root_weight, double power, double least_free,
                                  double* products);

void cholesky_roots(const double* products, const double* least, Index count, Index size,
                    double* roots);

// Each target's root has `length` columns.
void sandwich_errors(const ErrorTerms& terms, const double* roots, Index length, double* errors);

}  // namespace linreg
