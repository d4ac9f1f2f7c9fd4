"""Pictures of models and their fits. Each function draws on `ax`, or on new axes, and returns it.

They need matplotlib: ``pip install "fastklr[plot]"``.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError('Plots need matplotlib: pip install "fastklr[plot]"') from error

from fastklr.plot._fits import convergence, losses, search_heatmap
from fastklr.plot._plane import decision_boundary, probability_contours
from fastklr.plot._scores import confusion_matrix, platt_sigmoid, reliability

__all__ = [
    "confusion_matrix",
    "convergence",
    "decision_boundary",
    "losses",
    "platt_sigmoid",
    "probability_contours",
    "reliability",
    "search_heatmap",
]
