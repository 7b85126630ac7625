"""The server's log: lines of text on a terminal, JSON anywhere else."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        current = request_id.get()
        return plain(super().formatMessage(record)) + (f" [{current}]" if current else "")


def plain(text: str) -> str:
    """Escape what a terminal would obey: file names can hold anything."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    as_text = log_format == "text" or (log_format == "auto" and sys.stderr.isatty())
    handler.setFormatter(
        TextFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
        if as_text
        else JsonFormatter()
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("service", "ticnn", "indexer", "model"):
        logging.getLogger(package).setLevel(logging.INFO)
