"""A Griffe extension for the reference, which would read the type "array-like" as a subtraction."""

from typing import Any

import griffe


class NumpydocTypes(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("array-like", "array_like")
