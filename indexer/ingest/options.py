"""Checking what a batch job is asked to do."""

from indexer.catalogue.joins import Join
from indexer.ingest.ray.address import check_address
from ticnn.types.errors import InvalidInput
from ticnn.types.job_options import JobOptions
from ticnn.types.metadata import check_name


def join_of(options: JobOptions) -> Join:
    columns = options.image_columns
    return Join((columns,) if isinstance(columns, str) else tuple(columns), options.key_column)


def check_options(options: JobOptions, sources: int) -> None:
    if options.metadata is None and (join_of(options) != Join() or options.replace_metadata):
        raise InvalidInput("Columns and replacing are about a metadata file. Give one.")
    if options.ray is not None:
        check_address(options.ray)
    if options.source_name is not None:
        if "/" in check_name(options.source_name):
            raise InvalidInput(f"The source name {options.source_name!r} may not hold a slash.")
        if sources != 1:
            raise InvalidInput("A source name names one source. Index them one at a time.")
