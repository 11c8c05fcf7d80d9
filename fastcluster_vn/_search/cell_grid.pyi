from .._core.parallel import Run
from .points import Points

MOST_CROWDING: dict[int, float]

class CellGrid: ...

def cell_grid(points: Points, limit: float, run: Run) -> CellGrid | None: ...
