"""Puts the tilelang.py beside this file before TileLang's own package, unless TILEC_AS_TILELANG is 0.

Python runs this at every start, so it imports nothing until it is asked for that name.
"""

import os
import sys


class Finder:
    @staticmethod
    def is_chosen(name: object) -> bool:
        return name == "tilelang" and os.environ.get("TILEC_AS_TILELANG") != "0"

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if not self.is_chosen(name):
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, os.path.join(os.path.dirname(__file__), "tilelang.py"))

    def find_distributions(self, context: object = None) -> object:
        if not self.is_chosen(getattr(context, "name", None)):
            return ()
        from tilec._aliases import Finder

        return Finder().find_distributions(context)


sys.meta_path.insert(0, Finder())  # type: ignore[arg-type]
