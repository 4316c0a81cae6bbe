from . import kernels as kernels
from .analyses.ttest import ttest as ttest
from .vocabulary.catalog.ttest import TTestResult as TTestResult
from .vocabulary.priors import Cauchy as Cauchy
from .vocabulary.problems import ArgumentError as ArgumentError
from .vocabulary.problems import StatusWarning as StatusWarning
from .vocabulary.results import Result as Result
