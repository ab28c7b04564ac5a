"""The few names of TVM that TileLang's programs use, on Tilec's own objects. There is no TVM behind them."""

from .._dtypes import dtype as DataType
from .._errors import Error as TVMError
from .._unsupported import other_names
from ..transform import IRModule

__all__ = ["DataType", "IRModule", "TVMError"]
__getattr__ = other_names(__name__, "*")
