"""fastklr's own model file. docs/file-formats.md specifies it.

Field names are spelt out here, not taken from the classes: renaming code must not change files.
"""

import json
import struct
import zlib
from io import BufferedReader
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastklr._checks import require
from fastklr._files.saved import CORRUPT, CUT, INCONSISTENT, SavedModel, check_saved
from fastklr._files.values import ALIGNMENT, Decoder, Encoder
from fastklr._models.expansion import KernelExpansion
from fastklr._models.kernels import Kernel
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model

MAGIC = b"\x89FASTKLR"
VERSION = 2
_FIELDS = struct.Struct("<8sIIIQ")  # magic, version, the body's CRC, sizes of header and data
_PREAMBLE_BYTES = _FIELDS.size + 4  # with their own CRC
_BLOCK_BYTES = 16 << 20  # between chances for Ctrl-C


def write(saved: SavedModel, file: BinaryIO) -> None:
    function = saved.model.function
    if isinstance(function, KernelExpansion) and callable(function.kernel.function):
        raise ValueError("its kernel is a callable, and a model file holds no code. Use pickle")
    check_saved(saved)
    encoder = Encoder()
    try:
        fields = {name: encoder.encode(value) for name, value in _to_fields(saved).items()}
    except TypeError as error:
        raise ValueError(f"{error}. Use pickle") from None
    header = json.dumps(fields, allow_nan=False, separators=(",", ":")).encode()
    header += b" " * (-(_PREAMBLE_BYTES + len(header)) % ALIGNMENT)
    blocks = [
        block[first : first + _BLOCK_BYTES].data
        for block in [np.frombuffer(header, np.uint8), *encoder.blocks]
        for first in range(0, len(block), _BLOCK_BYTES)
    ]
    checksum = 0
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    size = sum(map(len, encoder.blocks))
    preamble = _FIELDS.pack(MAGIC, VERSION, checksum, len(header), size)
    file.write(preamble + zlib.crc32(preamble).to_bytes(4, "little"))
    for block in blocks:
        file.write(block)


def is_native(head: bytes) -> bool:
    """Whether a file that starts like this is ours, though it may be cut or damaged there."""
    return MAGIC.startswith(head[:8]) or sum(map(int.__eq__, head, MAGIC)) >= 6


def read(preamble: bytes, file: BufferedReader) -> SavedModel:
    """`preamble` is the file's first 32 bytes, which have been read already."""
    header, data = _read_body(preamble, file)
    try:
        decoder = Decoder(data)
        fields = {name: decoder.decode(value) for name, value in json.loads(header).items()}
        require(len(decoder.unread) == 0, "some data belongs to no array")
        saved = _from_fields(fields)
        check_saved(saved)
    except KeyError as error:
        raise ValueError(f"{INCONSISTENT}: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{INCONSISTENT}: {error}") from None
    return saved


def _read_body(preamble: bytes, file: BufferedReader) -> tuple[bytes, NDArray[np.uint8]]:
    require(len(preamble) == _PREAMBLE_BYTES, CUT)
    fields, own_checksum = preamble[:-4], int.from_bytes(preamble[-4:], "little")
    magic, version, expected, header_size, data_size = _FIELDS.unpack(fields)
    require(
        magic == MAGIC and zlib.crc32(fields) == own_checksum and version > 0,
        f"{CORRUPT}: its first bytes do not match their checksum",
    )
    require(
        version <= VERSION,
        f"the model file has version {version} of the format, from a newer fastklr; this one "
        f"reads up to version {VERSION}. Upgrade fastklr",
    )
    size = header_size + data_size
    body, filled, checksum = np.empty(min(size, _BLOCK_BYTES), np.uint8), 0, 0
    while count := file.readinto(body[filled : filled + _BLOCK_BYTES].data):
        checksum = zlib.crc32(body[filled : filled + count].data, checksum)
        filled += count
        if filled == len(body) < size:  # it grows with what is really there, not with the claim
            body.resize(min(size, filled + _BLOCK_BYTES), refcheck=False)
    require(
        filled == size,
        f"{CUT}: it has {_PREAMBLE_BYTES + filled:,} of {_PREAMBLE_BYTES + size:,} bytes",
    )
    require(checksum == expected, f"{CORRUPT}: it does not match its checksum")
    require(not file.read(1), f"{CORRUPT}: more bytes follow its end")
    require(header_size % 8 == 0, f"{INCONSISTENT}: its arrays are misaligned")
    return body[:header_size].tobytes(), body[header_size:]


def _to_fields(saved: SavedModel) -> dict[str, Any]:
    model, function = saved.model, saved.model.function
    fields: dict[str, Any] = {
        "estimator": saved.estimator,
        "parameters": saved.parameters,
        "attributes": saved.attributes,
        "preprocessing": saved.preprocessing,
        "link": model.link.value,
        "classes": model.classes,
        "calibration": model.calibration,
        "intercepts": function.intercepts,
    }
    linear = function.linear if isinstance(function, KernelExpansion) else function
    if linear is not None:
        fields |= {"used": linear.used, "weights": linear.weights}
    if isinstance(function, KernelExpansion):
        fields |= {
            "kernel": function.kernel.function,
            "gamma": _gamma(function.kernel.gamma),
            "degree": function.kernel.degree,
            "coef0": float(function.kernel.coef0),
            "support": function.support,
            "vectors": function.vectors,
            "groups": function.groups,
            "targets": function.targets,
            "coefficients": function.coefficients,
            "allowed_error": float(function.allowed_error),
        }
    return fields


def _from_fields(fields: dict[str, Any]) -> SavedModel:
    linear = None
    if "weights" in fields or "kernel" not in fields:
        width = int(fields["attributes"]["n_features_in_"])
        linear = LinearFunction(width, fields["used"], fields["weights"], fields["intercepts"])
    function = _expansion(fields, linear) if linear is None or "kernel" in fields else linear
    return SavedModel(
        fields["estimator"],
        Model(function, Link(fields["link"]), fields["classes"], fields["calibration"]),
        fields["parameters"],
        fields["attributes"],
        fields["preprocessing"],
    )


def _expansion(fields: dict[str, Any], linear: LinearFunction | None) -> KernelExpansion:
    gamma, coef0 = _gamma(fields["gamma"]), float(fields["coef0"])
    return KernelExpansion(
        kernel=Kernel(str(fields["kernel"]), gamma, fields["degree"], coef0),
        support=fields["support"],
        vectors=fields["vectors"],
        groups=fields["groups"],
        targets=fields["targets"],
        coefficients=fields["coefficients"],
        intercepts=fields["intercepts"],
        allowed_error=float(fields["allowed_error"]),
        linear=linear,
    )


def _gamma(value: Any) -> Any:
    return value if isinstance(value, np.ndarray) else float(value)
