"""Builds docs/api.md from the docstrings of the public objects: python tests/docs/api_page.py."""

import importlib
import inspect
from pathlib import Path
from types import FunctionType

PAGE_PATH = Path(__file__).parents[2] / "docs" / "api.md"
INTRODUCTION = """# Python API

`python tests/docs/api_page.py` builds this page from the docstrings. In shapes, S counts series, T
dates, N rows, and C covariates."""
SECTIONS = {
    "Commands": {
        "commodax.benchmark": "forecast run audit leaderboard decompose inspect fetch profile",
        "commodax.benchmark.api.audit": "audit_forecast",
        "commodax.benchmark.api.runs": "export_run",
    },
    "Scoring": {
        "commodax.benchmark.scoring": "diebold_mariano",
        "commodax.benchmark.scoring.imports": "import_forecasts",
    },
    "Models": {
        "commodax.models.forecaster": "Forecaster Fit Task",
        "commodax.models.forecast": "Forecast",
        "commodax.models.history": "History Windows",
    },
    "Decompositions": {
        "commodax.models.decomposition.decomposer": "Decomposer",
        "commodax.models.vmd": "decompose rolling",
    },
    "Optimizers": {"commodax.optimizers": "minimize Swarm Search Population"},
    "Errors": {"commodax.optimizers.errors": "InputError ConfigError DataError StoreError"},
}


def format_signature(name, function):
    """The call without annotations, which the source has."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def format_method(name, member):
    is_function = inspect.isfunction(member)
    text = " ".join(inspect.getdoc(member).split())
    return f"- `{format_signature(name, member) if is_function else name}`: {text}"


def format_object(module_name, name):
    public_object = getattr(importlib.import_module(module_name), name)
    parts = [f"### `{module_name}.{name}`"]
    if inspect.isfunction(public_object):
        parts.append(f"```text\n{format_signature(name, public_object)}\n```")
    parts.append(inspect.getdoc(public_object))
    if inspect.isclass(public_object):
        attributes = [f"`{a}`" for a in inspect.get_annotations(public_object) if a[0] != "_"]
        parts.append(f"Attributes: {', '.join(attributes)}." if attributes else "")
        methods = [
            format_method(method_name, member)
            for method_name, member in vars(public_object).items()
            if method_name[0] != "_"
            and isinstance(member, FunctionType | property)
            and member.__doc__
        ]
        parts.append("\n".join(methods))
    return "\n\n".join(filter(None, parts))


def build_page():
    parts = [INTRODUCTION]
    for title, modules in SECTIONS.items():
        parts.append(f"## {title}")
        for module_name, names in modules.items():
            parts += [format_object(module_name, name) for name in names.split()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(build_page())
