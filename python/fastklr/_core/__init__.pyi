# The types of the extension module, with a file for each in cpp/bindings.
from fastklr._core.data import *  # noqa: F403
from fastklr._core.kernels import *  # noqa: F403
from fastklr._core.klr import *  # noqa: F403
from fastklr._core.learning import *  # noqa: F403
from fastklr._core.linear import *  # noqa: F403
from fastklr._core.module import *  # noqa: F403
from fastklr._core.svm import *  # noqa: F403
from fastklr._core.text import *  # noqa: F403
from fastklr._core.tuning import *  # noqa: F403
