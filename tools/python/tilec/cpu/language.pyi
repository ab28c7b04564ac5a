# Made by tools/python/stubs/make from tools/python/stubs/names.txt.

from tilec.language.common import *
from tilec.language.common import __cos as __cos
from tilec.language.common import __exp as __exp
from tilec.language.common import __exp10 as __exp10
from tilec.language.common import __ffs as __ffs
from tilec.language.common import __fns as __fns
from tilec.language.common import __ldg as __ldg
from tilec.language.common import __log as __log
from tilec.language.common import __log10 as __log10
from tilec.language.common import __log2 as __log2
from tilec.language.common import __sin as __sin
from tilec.language.common import __tan as __tan
