"""What a server does with its collections besides answering: their tasks, watching and upkeep."""

from indexer.evaluation.truth import PROTOCOLS
from indexer.store.images import LAST_ID
from indexer.store.lookups import MOST_VALUES
from model.budget import MemoryBudget
from ticnn.hosting.host import Commons, Host
from ticnn.hosting.hosts import Hosts

__all__ = ["LAST_ID", "MOST_VALUES", "PROTOCOLS", "Commons", "Host", "Hosts", "MemoryBudget"]
