"""A job's options as users give them: flags, keyword arguments and fields of the API's JSON.

The name, type and default of each come from `JobOptions`. A field without help here is not offered.
"""

from dataclasses import fields

from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import Parameter

_REMEMBERED = "The collection remembers the choice"
_HELP = {
    "source_name": "What the images' names start with. It also recognises a source that moved",
    "prune": "Remove the images whose files are gone",
    "force": "Prune even if the source looks unmounted, or a feed looks cut off",
    "metadata": "A CSV file of metadata, with a column called name",
    "local_features": f"Make the local features that rerank and detect search. {_REMEMBERED}",
    "light": f"Leave out the models that must be downloaded. {_REMEMBERED}",
    "ray": "The Ray cluster that reads and embeds: HOST:PORT, or local",
    "rehash": "Compare the files' bytes, not their size and time",
    "dry_run": "Say what would change, and change nothing",
    "image_columns": "The columns of the CSV or the feed that hold file names or URLs",
    "key_column": "The column of the items' ids. In a CSV, folders or files are named after it",
    "replace_metadata": "Make the CSV the whole truth for the fields that it has set",
    "without_ending": f"Also take pictures whose names have no ending. {_REMEMBERED}",
    "item_by": "Make an item of each folder, or stop that. The source remembers the choice",
    "shop_url": "The shop's address, for a feed without links. The feed remembers it",
    "currency": "A code such as EUR, for a feed without one. The feed remembers it",
}

JOB_PARAMETERS = [
    Parameter(_HELP[each.name], name=each.name, type=each.type, default=each.default)
    for each in fields(JobOptions)
    if each.name in _HELP
]
# A client may not have a server connect to a cluster.
SERVER_JOB_PARAMETERS = [parameter for parameter in JOB_PARAMETERS if parameter.name != "ray"]
