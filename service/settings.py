"""Every setting, once. Each is an environment variable: TICNN_ and its name in capitals."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidationError
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ticnn.standalone import IndexOptions, Place, place_of, require_named
from ticnn.types.errors import InvalidInput
from ticnn.types.limits import Limits
from ticnn.types.names import DEFAULT_NAME

if TYPE_CHECKING:
    from ticnn import Collection


def _split(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _unless_a_link(port: object) -> object:
    """Kubernetes and Docker set TICNN_PORT=tcp://HOST:PORT beside a service named ticnn."""
    if isinstance(port, str) and port.startswith(("tcp://", "udp://", "sctp://")):
        raise PydanticUseDefault
    return port


Port = Annotated[int, Field(ge=0, le=65535), BeforeValidator(_unless_a_link)]
Texts = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Paths = Annotated[list[Path], NoDecode, BeforeValidator(_split)]


def _limit(default: int, description: str, **bounds: Any) -> Any:
    return Field(default, gt=0, description=description, **bounds)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TICNN_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    collection: Annotated[Place, NoDecode, PlainValidator(place_of)] = Field(
        Path("collection"), description="The collection's directory, or a PostgreSQL URL"
    )
    collection_name: str = Field(DEFAULT_NAME, description="Which collection in it is meant")
    model: str | None = Field(None, description="The model of a new collection")
    runtime: Literal["auto", "torch", "onnx"] = Field("auto", description="What runs the model")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where it runs")
    index: str | None = Field(None, description="A FAISS factory string")
    index_memory: int = _limit(IndexOptions.memory, "Bytes that the index may take")
    rerank: bool = Field(True, description="Whether a search that does not say is reranked")
    light: bool | None = Field(None, description="Whether jobs leave out models to download")

    host: str = Field("127.0.0.1", description="The address to listen on")
    port: Port = Field(8000, description="The port to listen on")
    roots: Paths = Field([], description="Folders under which API jobs may read")
    watch: bool = Field(True, description="Whether a server follows the changes in its sources")
    rescan_seconds: float | None = Field(None, gt=0, description="Between its rescans of them")
    api_key: Texts = Field([], repr=False, description="Keys that may read and write")
    read_key: Texts = Field([], repr=False, description="Keys that may only read and search")
    allow_no_key: bool = Field(False, description="Listen beyond loopback without a key")
    allowed_hosts: Texts = Field([], description="Host names accepted when there is no key")
    cors_origins: Texts = Field([], description="Web origins that may call the API")
    trusted_proxies: Texts = Field(
        ["127.0.0.1", "::1"], description="Addresses whose X-Forwarded-For is believed"
    )
    search_log: bool | None = Field(None, description="Whether searches are kept, with photos")
    log_format: Literal["auto", "text", "json"] = Field("auto", description="The server's log")

    max_body_bytes: int = _limit(256 << 20, "An upload request", le=Limits.max_file_bytes)
    max_file_bytes: int = _limit(Limits.max_file_bytes, "One file")
    max_pixels: int = _limit(Limits.max_pixels, "One picture")
    max_k: int = _limit(Limits.max_k, "Results of one query")
    max_batch: int = _limit(64, "Pictures in one batch query")
    max_metadata_bytes: int = _limit(Limits.max_metadata_bytes, "One image's metadata as JSON")
    max_queue: int = _limit(128, "Searches and uploads under way; also waiting jobs")
    max_downloads: int = _limit(128, "Originals being sent at once")
    decode_memory: int = _limit(Limits.decode_memory, "Bytes shared by pictures being decoded")
    upload_timeout: float = Field(60, gt=0, description="Seconds that an upload may stall")
    min_upload_rate: int = _limit(8 << 10, "Bytes a second that an upload must average")
    download_timeout: float = Field(60, gt=0, description="Seconds that a client may read nothing")

    @classmethod
    def load(cls, **flags: Any) -> "Settings":
        """The environment's settings, overridden by the flags that were given."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            where = f"--{name}" if flags.get(name) is not None else f"TICNN_{name.upper()}"
            if name == "collection":  # which may hold a password
                raise InvalidInput(f"{where}: {first['ctx']['error']}") from None
            raise InvalidInput(f"{where}: {first['msg']}, not {first['input']!r}.") from None

    @property
    def has_keys(self) -> bool:
        return bool(self.api_key or self.read_key)

    @property
    def limits(self) -> Limits:
        return Limits(
            self.max_pixels,
            self.max_file_bytes,
            self.max_metadata_bytes,
            self.max_k,
            self.decode_memory,
        )

    def open_collection(self, *, with_ray: bool = False) -> "Collection":
        """For a job on a Ray cluster, `cuda` is asked of the actors and not of this process."""
        from ticnn import Collection

        require_named(self.collection, self.collection_name)
        on_actors = with_ray and self.device == "cuda"
        return Collection(
            self.collection,
            name=self.collection_name,
            model=self.model,
            runtime=self.runtime,
            device="auto" if on_actors else self.device,
            ray_device="cuda" if on_actors else None,
            limits=self.limits,
            index=IndexOptions(self.index, self.index_memory),
            rerank=self.rerank,
            light=self.light,
            search_log=self.search_log,
            warn=False,
        )
