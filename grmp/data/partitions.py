"""Training rows, dealt to clients. Every row goes to one client, and every client gets a row."""

import numpy as np

from grmp.core.examples import Examples, Indices, Kind
from grmp.core.randomness import numpy_generator
from grmp.errors import InputError, check_number


def iid(rows: Kind, clients: int, seed: int) -> list[Kind]:
    """Random shares, whose sizes differ by one row at most."""
    _check_dealable(rows, clients)
    order = numpy_generator(seed, "partition").permutation(len(rows))
    return [rows.take(share) for share in np.array_split(order, clients)]


def dirichlet(rows: Kind, clients: int, seed: int, alpha: float) -> list[Kind]:
    """Each class is shared out in proportions drawn from Dirichlet(alpha, ..., alpha).

    A client left with nothing takes one row from the largest. Redrawing until none is empty may never end.
    """
    _check_dealable(rows, clients)
    check_number("partition.alpha", alpha, 0, 1e9, above=True)
    generator = numpy_generator(seed, "partition")
    order = generator.permutation(len(rows))
    owners = np.empty(len(rows), np.int64)
    for positions in _groups(rows.labels[order]):
        ends = np.cumsum(generator.dirichlet(np.full(clients, float(alpha))))[:-1] * len(positions)
        owners[positions] = np.searchsorted(ends, np.arange(len(positions)) + 0.5)
    counts = np.bincount(owners, minlength=clients)
    for empty in np.flatnonzero(counts == 0):
        largest = counts.argmax()
        owners[np.argmax(owners == largest)] = empty
        counts[largest] -= 1
    return [rows.take(order[positions]) for positions in _groups(owners)]


def shards(rows: Kind, clients: int, seed: int, per_client: int) -> list[Kind]:
    """The rows are sorted by class and cut into equal shards, of which each client draws `per_client`."""
    _check_dealable(rows, clients)
    check_number("partition.per_client", per_client, 1, len(rows) // clients, whole=True)
    pieces = np.array_split(rows.labels.argsort(kind="stable"), clients * per_client)
    hands = numpy_generator(seed, "partition").permutation(len(pieces)).reshape(clients, -1)
    return [rows.take(np.concatenate([pieces[at] for at in hand])) for hand in hands]


def classes(rows: Kind, clients: int, seed: int) -> list[Kind]:
    """Each client holds all the rows of one class. Nothing is random, so `seed` has no effect."""
    _check_dealable(rows, clients)
    if len(shares := _groups(rows.labels)) != clients:
        raise InputError(f"partition=classes needs a client for each of the {len(shares)} classes, and has {clients}.")
    return [rows.take(share) for share in shares]


def column(rows: Kind, clients: int, seed: int) -> list[Kind]:
    """Each row goes to the client that the data names. Nothing is random, so `seed` has no effect."""
    if rows.owners is None:
        raise InputError("partition=column needs data.client_column, with data=custom or data=hub.")
    shares = _groups(rows.owners)
    if len(shares) != clients:
        raise InputError(
            f"data.client_column names {len(shares):,} clients, but federation.clients is {clients}. "
            f"Set federation.clients={len(shares)}."
        )
    return [rows.take(share) for share in shares]


def _groups(values: Indices) -> list[Indices]:
    """The positions of each value that occurs, from the lowest value up."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)


def _check_dealable(rows: Examples, clients: int) -> None:
    check_number("federation.clients", clients, 1, whole=True)
    if rows.owners is not None:
        raise InputError(
            "data.client_column assigns the rows to clients, which this partition would ignore. "
            "Add partition=column, or set data.client_column=null."
        )
    if len(rows) < clients:
        raise InputError(
            f"{len(rows)} training rows are too few for {clients} clients. "
            "Raise data.train_size or lower federation.clients."
        )
