from .encompassing import one_way as one_way
from .encompassing import regression as regression
from .encompassing import ttest as ttest
