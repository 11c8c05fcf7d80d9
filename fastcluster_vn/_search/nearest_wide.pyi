from .nearest_sketch import SketchSearch

class WideSearch(SketchSearch):
    zoom: float
