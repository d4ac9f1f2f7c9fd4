"""KLR on Dask: the solver runs on the client, and the workers compute its kernel products.

Workers import these modules, so none of them imports scikit-learn.
"""
