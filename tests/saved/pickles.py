"""Looking inside a pickle."""

import io
import pickle
import pickletools

import numpy as np

import sklearn_omics

# What arrays, partial functions and random generators are made of.
STANDARD = ("__builtin__", "_codecs", "copy_reg", "functools", "numpy")


def arguments(model):
    """List each operation of a model's pickle with its argument."""
    stream = pickletools.genops(pickle.dumps(model, protocol=2))
    return [(operation.name, argument) for operation, argument, _ in stream]


def foreign_globals(model):
    """Return what a new file names besides numpy, scikit-learn and our public names."""
    foreign = set()
    for operation, argument in arguments(model):
        if operation != "GLOBAL":
            continue
        module, name = argument.split()
        root, *inner = module.split(".")
        if root == "sklearn_omics" and len(inner) == 1:
            allowed = name in getattr(getattr(sklearn_omics, inner[0]), "__all__", ())
        else:
            allowed = root in (*STANDARD, "sklearn")
        if not allowed:
            foreign.add(f"{module}.{name}")
    return foreign


def texts(model):
    """Return every string in a model's pickle."""
    return {argument for _, argument in arguments(model) if isinstance(argument, str)}


def arrays(model):
    """Return every array, and every long list of numbers, in a model's pickle."""
    found = []

    class Collector(pickle.Pickler):
        def persistent_id(self, value):
            is_numbers = type(value) is list and set(map(type, value)) == {float}
            if is_numbers or isinstance(value, np.ndarray):
                found.append(np.asarray(value))

    Collector(io.BytesIO()).dump(model)
    return found
