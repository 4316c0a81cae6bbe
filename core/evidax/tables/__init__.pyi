from .errors import TableError as TableError
from .frames import TableNote as TableNote
from .frames import score as score
from .frames import score_with_summary as score_with_summary
from .scorer import Scorer as Scorer
