"""The two extremes that diffusion lies between: move every row, or move nothing."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from ratebench.data.prepare import Prepared
from ratebench.diffusion.network import Network
from ratebench.magnitudes import root_mean_square
from ratebench.runtime.cells import Record

MAX_SINKS = 256


def held_out_error(table: Prepared, rows: np.ndarray, alpha: float, gamma: float) -> float:
    """The RMSE or error rate of exact kernel RLS on some of the training rows.

    Classes are regressed on as ±1, as diffusion does; so a node may hold one class only.
    """
    from ratebench.rls.estimators import KernelRLS

    targets = table.y_train if table.classes is None else 2.0 * table.y_train - 1
    model = KernelRLS(alpha=alpha, gamma=gamma).fit(table.X_train[rows], targets[rows])
    predicted = model.predict(table.X_test)
    if table.classes is None:
        return float(root_mean_square(predicted - table.y_test))
    return float(np.mean((predicted > 0) != table.y_test))


def each_alone(
    key: str, table: Prepared, owners: np.ndarray, network: Network, alpha: float, gamma: float
) -> dict[str, Record]:
    """Each node's error on its own rows, and the row-hops that pooling those rows would take."""
    counts = np.bincount(owners, minlength=network.nodes)
    shards = np.split(np.argsort(owners, kind="stable"), counts.cumsum()[:-1])
    errors = np.array([held_out_error(table, rows, alpha, gamma) for rows in shards])
    return {key: {"errors": errors, "row_hops": np.array(row_hops_to_pool(network, counts))}}


def row_hops_to_pool(network: Network, counts: np.ndarray) -> float:
    """The least Σₖ counts[k] · hops(k → s) over sinks s. A large network tries only MAX_SINKS."""
    sinks = np.unique(np.linspace(0, network.nodes - 1, MAX_SINKS).round().astype(int))
    reversed_links = network.matrix(np.ones(len(network.senders))).T.tocsr()
    return float(
        (shortest_path(reversed_links, "D", unweighted=True, indices=sinks) @ counts).min()
    )
