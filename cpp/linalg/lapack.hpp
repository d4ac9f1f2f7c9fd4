#pragma once

namespace fastklr {

/// The LAPACK routines that the core borrows from its host.
///
/// They are the unblocked ones, called on blocks of at most 64 rows. So they return at once and
/// start no BLAS threads, which would spin against ours; the large products run on our tiles.
struct Lapack {
  void (*dpstf2)(char* triangle, int* size, double* matrix, int* stride, int* pivots, int* rank,
                 double* tolerance, double* work, int* info);
  void (*dtrti2)(char* triangle, char* diagonal, int* size, double* matrix, int* stride, int* info);
};

}  // namespace fastklr
