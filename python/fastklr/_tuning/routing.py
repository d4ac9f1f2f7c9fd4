"""Where a search's metadata goes: to the splitter and the scorer, by scikit-learn's routing."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing


class Routed(NamedTuple):
    splitter: dict[str, Any]
    scorer: dict[str, Any]


def is_routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def router_of(search: Any, scorer: Any) -> MetadataRouter:
    router = MetadataRouter(owner=type(search).__name__).add_self_request(search)
    router.add(splitter=search.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    scoring = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
    return router.add(scorer=scorer, method_mapping=scoring)


def route(search: Any, method: str, own: dict[str, Any], others: dict[str, Any]) -> Routed:
    """`own` has the method's named arguments, `sample_weight` and perhaps `groups`.

    Without routing, the weights go to the scorer and the groups to the splitter.
    """
    given = {name: value for name, value in own.items() if value is not None}
    if is_routing_enabled():
        routed = process_routing(search, method, **given, **others)
        return Routed(dict(routed.splitter.get("split", {})), dict(routed.scorer.get("score", {})))
    if others:
        raise ValueError(
            f"Passing extra keyword arguments to {type(search).__name__}.{method} is only "
            f"supported if enable_metadata_routing=True. Got {sorted(others)}."
        )
    weights = {"sample_weight": given.pop("sample_weight")} if "sample_weight" in given else {}
    return Routed(given, weights)
