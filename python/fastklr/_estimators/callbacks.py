"""scikit-learn's callbacks, which it has from version 1.9."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from sklearn import get_config

from fastklr._arrays import Rows

try:
    from sklearn.callback import CallbackSupportMixin
    from sklearn.callback._callback_support import callback_management_context
except ImportError:
    CallbackSupportMixin, callback_management_context = object, nullcontext


class CallbackSupport(CallbackSupportMixin):  # type: ignore[misc]
    """Gives `set_callbacks`. The fit is one task, as the solver's steps run outside Python."""

    @contextmanager
    def _fit_task(self, X: Rows, y: Any, sample_weight: Any) -> Iterator[None]:
        if not hasattr(self, "_skl_callbacks"):
            yield
            return
        given = {"estimator": self, "X": X, "y": y}
        if sample_weight is not None and not get_config()["enable_metadata_routing"]:
            given["metadata"] = {"sample_weight": sample_weight}
        with callback_management_context(self):
            task = self._init_callback_context()
            task.call_on_fit_task_begin(**given)
            yield
            task.call_on_fit_task_end(**given, reconstruction_attributes={})
