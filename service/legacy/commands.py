"""Commands whose Python signature has changed."""

from pathlib import Path

from service.cli.searching import query_pictures


def query(
    image: Path,
    k: int = 10,
    rerank: bool = False,
    verified_only: bool = False,
    box: str | None = None,
    conditions: list[str] | None = None,
    prefix: str = "",
    group_by: str | None = None,
    min_score: float | None = None,
    output_format: str | None = None,
    out: Path | None = None,
    runtime: str | None = None,
    device: str | None = None,
    collection: str | None = None,
    as_json: bool = False,
) -> None:
    query_pictures(
        *(image, output_format, out, runtime, device, collection, as_json),
        k=k,
        rerank=rerank,
        verified_only=verified_only,
        box=box,
        filter=conditions,
        prefix=prefix,
        group_by=group_by,
        min_score=min_score,
    )
