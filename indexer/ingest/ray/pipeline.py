"""Units of work through Ray Data."""

import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import pyarrow
import ray
import ray.data
from ray.data.exceptions import ExecutionTimeoutError
from ray.exceptions import RayError

from indexer.ingest.ray.actor import Actor, pack, unpack
from indexer.ingest.ray.address import ClusterError
from indexer.ingest.ray.shape import Shape, shape_for
from indexer.ingest.ray.units import ActorSetup, Delivery, Unit
from model.runtime import Compute
from ticnn.types.errors import TicnnError

# Ray Data wants all its input at the start. So a large job is several runs, each with new actors.
ROUND_BYTES = 64 << 20
ROUND_UNITS = 10_000
BLOCK_BYTES = 256 << 10  # an actor sends its results when it has this much


def cluster_shape(compute: Compute) -> Shape:
    return shape_for([node["Resources"] for node in ray.nodes() if node["Alive"]], compute)


def deliveries(
    units: Iterable[Unit], kit: ActorSetup, shape: Shape
) -> Generator[Delivery, None, None]:
    """Read and embed the files of `units`."""
    with closing(results(Actor, kit, units, shape)) as answers:
        for answer in answers:
            assert isinstance(answer, Delivery)
            yield answer


def results(
    actor: type, setup: object, units: Iterable[object], shape: Shape
) -> Generator[object, None, None]:
    """What actors of the class `actor`, each made from `setup`, answer to `units`.

    Answers come in the order in which they are ready. Actors wait when the caller falls behind.
    """
    shared = ray.put(setup)
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        for tables in _rounds(units):
            with closing(_run(actor, tables, shared, shape)) as answers:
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


def _rounds(units: Iterable[object]) -> Iterator[list[pyarrow.Table]]:
    tables = []
    size = 0
    for table in map(pack, units):
        tables.append(table)
        size += table.nbytes
        if size >= ROUND_BYTES or len(tables) >= ROUND_UNITS:
            yield tables
            tables = []
            size = 0
    if tables:
        yield tables


def _run(
    actor: type, tables: list[pyarrow.Table], shared: "ray.ObjectRef[object]", shape: Shape
) -> Generator[object, None, None]:
    units = ray.data.from_blocks(tables)  # a block each, and so a task each
    context = units.context
    context.target_max_block_size = BLOCK_BYTES
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    actors = min(shape.actors, len(tables))
    answers = units.map_batches(
        actor,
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
            yield from unpack(block) if block.num_rows else ()
