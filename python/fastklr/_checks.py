"""Refusing bad input in one line."""


def require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)
