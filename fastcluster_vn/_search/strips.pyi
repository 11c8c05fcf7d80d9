from .._core.parallel import Run
from .points import Points

class StripSearch:
    queries: Points
    targets: Points
    def __init__(self, queries: Points, targets: Points, run: Run) -> None: ...
    @property
    def is_sketched(self) -> bool: ...
