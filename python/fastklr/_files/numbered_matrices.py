"""`load_svmlight`'s results in SciPy's older interface, which is imported only where it is used."""

from scipy.sparse import csr_matrix

from fastklr._files.numbering import NumberedColumns


class OneBasedMatrix(NumberedColumns, csr_matrix):  # type: ignore[misc]
    _first_index = 1


class ZeroBasedMatrix(NumberedColumns, csr_matrix):  # type: ignore[misc]
    _first_index = 0
