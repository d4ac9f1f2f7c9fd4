// One instruction set's table. The build compiles this file once per level.
#include "simd/feature_sums.hpp"
#include "simd/kernel_functions.hpp"
#include "simd/pairing.hpp"
#include "simd/row_products.hpp"
#include "simd/smo.hpp"
#include "simd/tile_sums.hpp"

namespace fastklr::simd {
namespace FASTKLR_LEVEL {

template <class T>
constexpr Routines<T> kRoutines{
    .multiply = multiply<T>,
    .pair_dense = pair_dense<T>,
    .pair_sparse = pair_sparse<T>,
    .exponential = exponential<T>,
    .polynomial = polynomial<T>,
    .sigmoid = sigmoid<T>,
    .log1p = log1p<T>,
    .add_row_dots = add_row_dots<T>,
    .add_weighted_rows = add_weighted_rows<T>,
    .transpose = transpose<T>,
    .centre_rows = centre_rows<T>,
    .sparse_dots = sparse_dots<T>,
    .add_sparse_rows = add_sparse_rows<T>,
    .run_smo = run_smo<T>,
};

constexpr const char* kName = XSIMD_WITH_AVX512F  ? "avx512"
                              : XSIMD_WITH_AVX2   ? "avx2"
                              : XSIMD_WITH_NEON64 ? "neon"
                              : XSIMD_WITH_SSE2   ? "sse2"
                                                  : "baseline";

}  // namespace FASTKLR_LEVEL

extern const Level FASTKLR_TABLE{
    FASTKLR_LEVEL::kName,
    FASTKLR_LEVEL::kRoutines<float>,
    FASTKLR_LEVEL::kRoutines<double>,
    {FASTKLR_LEVEL::sum_contrasts, FASTKLR_LEVEL::subtract_mismatches}};

}  // namespace fastklr::simd
