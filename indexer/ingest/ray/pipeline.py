"""Units of work through Ray Data."""

import logging
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, TypeVar

import pyarrow
import ray
import ray.data
from ray.data.exceptions import ExecutionTimeoutError
from ray.exceptions import RayError

from indexer.ingest.ray.address import ClusterError
from indexer.ingest.ray.shape import Shape, shape_for
from model.runtime import Compute
from ticnn.types.errors import TicnnError

Unit = TypeVar("Unit")
Answer = TypeVar("Answer")

# Ray Data wants all its input at the start. So a large job is several runs, each with new actors.
ROUND_BYTES = 64 << 20
ROUND_UNITS = 10_000
BLOCK_BYTES = 256 << 10  # an actor sends its results when it has this much


def cluster_shape(compute: Compute) -> Shape:
    return shape_for([node["Resources"] for node in ray.nodes() if node["Alive"]], compute)


def results(
    make_actor: Callable[[], Callable[[Unit], Iterator[Answer]]],
    units: Iterable[Unit],
    shape: Shape,
) -> Generator[Answer, None, None]:
    """What actors answer to `units`. `make_actor` travels to each worker, and is called there.

    Answers come in the order in which they are ready. Actors wait when the caller falls behind.
    """
    shared = ray.put(make_actor)
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        for tables in _rounds(units):
            with closing(_run(tables, shared, shape)) as answers:
                for answer in answers:
                    if isinstance(answer, TicnnError):
                        raise answer
                    yield answer
    except ExecutionTimeoutError as error:
        raise ClusterError(
            "The cluster has stopped delivering: it has no free CPUs, or a file crashes every "
            "worker that reads it. See `ray status`, then run the job again to resume."
        ) from error
    except RayError as error:
        lines = str(error).strip().splitlines()
        cause = next((line for line in reversed(lines) if "Error: " in line), lines[0])
        raise ClusterError(
            f"The cluster's workers failed: {cause.strip().rstrip('.')}. Check that every node "
            "has this version of ticnn and enough memory, then run the job again to resume."
        ) from error


class _Host:
    def __init__(self, shared: list["ray.ObjectRef[Any]"]) -> None:
        self._actor = ray.get(shared[0])()

    def __call__(self, units: pyarrow.Table) -> Iterator[pyarrow.Table]:
        """An error for the user goes back as a value, since Ray would wrap it in tracebacks."""
        try:
            for unit in _unpack(units):
                yield from map(_pack, self._actor(unit))
        except TicnnError as error:
            yield _pack(error)


def _pack(value: object) -> pyarrow.Table:
    """Any object as a table of one row, which is what Ray Data passes around."""
    return pyarrow.table({"pickle": pyarrow.array([pickle.dumps(value)], pyarrow.large_binary())})


def _unpack(table: pyarrow.Table) -> Iterator[Any]:
    return map(pickle.loads, table["pickle"].to_pylist())


def _rounds(units: Iterable[object]) -> Iterator[list[pyarrow.Table]]:
    tables = []
    size = 0
    for table in map(_pack, units):
        tables.append(table)
        size += table.nbytes
        if size >= ROUND_BYTES or len(tables) >= ROUND_UNITS:
            yield tables
            tables = []
            size = 0
    if tables:
        yield tables


def _run(
    tables: list[pyarrow.Table], shared: "ray.ObjectRef[Any]", shape: Shape
) -> Generator[Any, None, None]:
    units = ray.data.from_blocks(tables)  # a block each, and so a task each
    context = units.context
    context.target_max_block_size = BLOCK_BYTES
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    actors = min(shape.actors, len(tables))
    answers = units.map_batches(
        _Host,
        batch_size=None,
        batch_format="pyarrow",
        fn_constructor_args=[[shared]],  # in a list, which Ray passes on without fetching it
        # An archive must not wait behind another while an actor is idle.
        compute=ray.data.ActorPoolStrategy(size=actors, max_tasks_in_flight_per_actor=1),
        num_cpus=shape.cpus,
        num_gpus=shape.gpus,
    )
    with closing(
        iter(answers.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0))
    ) as blocks:
        for block in blocks:
            yield from _unpack(block) if block.num_rows else ()
