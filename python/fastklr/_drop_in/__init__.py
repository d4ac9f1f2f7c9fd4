"""Commands that stand in for LIBSVM's and LIBLINEAR's. On small files they import only NumPy."""
