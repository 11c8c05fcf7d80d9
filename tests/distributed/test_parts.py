from functools import partial

import numpy as np
from scipy import sparse as sp

from fastcluster_vn import KMeans
from fastcluster_vn.distributed.parts import Parts
from fastcluster_vn.grid.subspaces import Labeller


def askew():
    """As Dask leaves an array that lay at an odd place in a message."""
    array = np.frombuffer(bytes(17), offset=1)
    assert not array.flags.aligned
    return array


def test_tasks_get_aligned_arrays_wherever_they_are_held():
    model, labeller, matrix = KMeans(), object.__new__(Labeller), sp.csr_array(np.eye(2))
    model.cluster_centers_, labeller.units, matrix.data = askew(), [askew()], askew()

    def flags(held):
        array, model, labeller, matrix, call = held
        arrays = array, model.cluster_centers_, labeller.units[0], matrix.data, *call()
        return [array.flags.aligned for array in arrays]

    call = partial(lambda first, second: (first, second), askew(), second=askew())
    parts = Parts.holding([(askew(), model, labeller, matrix, call)])
    assert parts.map(flags).compute() == [[True] * 6]
