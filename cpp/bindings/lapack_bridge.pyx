# cython: language_level=3
"""Hands SciPy's LAPACK to the C++ core, which therefore links none of its own."""

from cpython.pycapsule cimport PyCapsule_New
from scipy.linalg.cython_lapack cimport dpstf2, dtrti2

cdef extern from "linalg/lapack.hpp" namespace "fastklr":
    cdef struct Lapack:
        void (*dpstf2)(char*, int*, double*, int*, int*, int*, double*, double*, int*) noexcept nogil
        void (*dtrti2)(char*, char*, int*, double*, int*, int*) noexcept nogil

cdef Lapack table
table.dpstf2 = dpstf2
table.dtrti2 = dtrti2

routines = PyCapsule_New(&table, "fastklr.Lapack", NULL)
