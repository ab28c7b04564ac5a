"""Gives way to Tilec under TileLang's name or, if TILEC_AS_TILELANG is 0, to a TileLang further along the path."""

import importlib.machinery
import importlib.util
import os
import sys

del sys.modules[__name__]
if os.environ.get("TILEC_AS_TILELANG") != "0":
    importlib.import_module("tilec._aliases").install()
else:
    elsewhere = [folder for folder in sys.path if os.path.abspath(folder) != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec(__name__, elsewhere)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("TILEC_AS_TILELANG is 0, but TileLang is not installed", name=__name__)
    sys.modules[__name__] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[__name__])
