"""Gives way to Tilec, under TileLang's name."""

import sys

from tilec import _aliases

del sys.modules[__name__]
_aliases.install()
