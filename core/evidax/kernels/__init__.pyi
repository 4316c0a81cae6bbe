from .jzs import ttest as ttest
