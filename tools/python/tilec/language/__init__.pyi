# Made by tools/python/stubs/make from tools/python/stubs/names.txt.

from tilec.cuda.language import *
from tilec.cuda.language import __cos as __cos
from tilec.cuda.language import __exp as __exp
from tilec.cuda.language import __exp10 as __exp10
from tilec.cuda.language import __ffs as __ffs
from tilec.cuda.language import __fns as __fns
from tilec.cuda.language import __ldg as __ldg
from tilec.cuda.language import __log as __log
from tilec.cuda.language import __log10 as __log10
from tilec.cuda.language import __log2 as __log2
from tilec.cuda.language import __sin as __sin
from tilec.cuda.language import __tan as __tan
