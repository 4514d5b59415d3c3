"""Nested values in one file that runs no code when it is read.

The file is NumPy's zip of arrays, read with pickling off. One array holds JSON that says how they
nest. A scikit-learn estimator is an array of skops' bytes, which rebuilds only types on a list.
"""

__lazy_modules__ = ["skops.io"]

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import skops.io

from commodax.optimizers.errors import ConfigError, StoreError
from commodax.optimizers.runtime.files import write_atomically

FORMAT = 1
# Beyond skops' own list: the plain records that `sklearn_mlp` keeps of its training.
TRUSTED_TYPES = ["sklearn.neural_network._stochastic_optimizers.AdamOptimizer"]


def write_archive(content: Any, path: Path) -> None:
    """Save dicts, lists, tuples, arrays, scalars and estimators, atomically."""
    arrays: dict[str, Any] = {}
    index = json.dumps({"format": FORMAT, "content": _encode_value(content, arrays)})
    file = io.BytesIO()
    np.savez_compressed(file, index=_to_byte_array(index.encode()), **arrays)
    write_atomically(path, file.getbuffer())


def read_archive(path: Path) -> Any:
    """What `write_archive` saved. Raises StoreError for a damaged file or a newer format."""
    with path.open("rb") as file:
        try:
            arrays = np.load(file, allow_pickle=False)
            index = json.loads(arrays["index"].tobytes())
            if index["format"] <= FORMAT:
                return _decode_value(index["content"], arrays)
        except Exception as error:  # Zip, zlib, NumPy, JSON and skops each have their own.
            raise StoreError(f"{path} is damaged, or is not a saved commodax model") from error
    raise StoreError(
        f"{path} is in format {index['format']}, and this commodax reads up to format {FORMAT}: "
        "upgrade commodax"
    )


def _encode_value(value: Any, arrays: dict[str, Any]) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is dict:
        return {"dict": [[_encode_value(part, arrays) for part in item] for item in value.items()]}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_encode_value(item, arrays) for item in value]}
    name = f"array{len(arrays)}"
    if hasattr(value, "get_params"):
        arrays[name] = _to_byte_array(_serialize_estimator(value))
        return {"estimator": name}
    if not hasattr(value, "dtype") or np.asarray(value).dtype.hasobject:
        raise _create_type_error(type(value).__name__)
    arrays[name] = np.asarray(value)
    return {"scalar" if isinstance(value, np.generic) else "array": name}


def _decode_value(node: Any, arrays: Any) -> Any:
    match node:
        case {"dict": items}:
            return {
                _decode_value(key, arrays): _decode_value(value, arrays) for key, value in items
            }
        case {"list": items}:
            return [_decode_value(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode_value(item, arrays) for item in items)
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case {"estimator": name}:
            return skops.io.loads(arrays[name].tobytes(), trusted=TRUSTED_TYPES)
    return node


def _serialize_estimator(estimator: Any) -> bytes:
    content = skops.io.dumps(estimator)
    if unsafe := sorted(set(skops.io.get_untrusted_types(data=content)) - set(TRUSTED_TYPES)):
        raise _create_type_error(unsafe[0])
    return content


def _create_type_error(kind: str) -> ConfigError:
    return ConfigError(
        f"this model cannot be saved: its state holds a {kind}, which could not be loaded safely. "
        "A saved state is made of dicts, lists, arrays, scalars and plain scikit-learn estimators"
    )


def _to_byte_array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)
