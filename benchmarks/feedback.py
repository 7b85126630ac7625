"""What confirmed searches gain on `shop`, and what the projection that is fitted on them adds.

The collection is the catalogue, with an item for each product. Of each product that has two
buyers' photos, the first is confirmed and the second is searched for.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ticnn
from benchmarks.common import arguments, row
from indexer.execution.threads import in_parallel
from indexer.grouping.misses import SAME_THING, centred
from indexer.search.score.projection import shrunk
from indexer.search.score.whitening import Whitening
from model.descriptor import describe
from ticnn.types.search_options import SearchOptions

FOLDS = 5
STRENGTHS = (0, 0.1, 0.3, 1)  # of the projection


def fill(collection, shop, products, pairs):
    collection.index([shop / "catalogue" / product for product in products], light=False)
    for product in products:
        collection.put_item(product, collection.images(prefix=f"{product}/"))
    collection.log_searches()
    for product, (photo, _) in pairs.items():
        collection.feedback(collection.search(photo, k=1, rerank=False).search_id, product)


def ask(collection, pairs, count):
    """(products, 3, 2): with no view, every other and all, whether it is first, and how surely.

    Leaving views out, as an evaluation does, lets the three searches share most of their work.
    """
    parts = collection._engine.loaded.parts(collection._engine.model)
    images = collection._engine.store.images.present()
    views = [collection.item(product).views[0] for product in pairs]
    states = [np.setdiff1d(images, views), np.setdiff1d(images, views[1::2]), None]

    def answer(product):
        query = parts.queries.of_file(pairs[product][1], bulk=True)
        firsts = [parts.searcher.search([query], SearchOptions(1), each)[0][0] for each in states]
        return [(first.item.id == product, first.confidence) for first in firsts]

    return np.array(list(in_parallel(answer, list(pairs)[:count])))


def compare(label, before, after):
    cells = []
    for name, answers in ("before", before), ("after", after):
        right, confidences = answers.T
        shown = confidences >= 0.5
        matches = f"{int(right[shown].sum())} of {shown.sum()} matches right"
        cells.append(f"{name}: first {right.mean():.1%}, {matches}")
    changes = after[:, 0] - before[:, 0]
    row(f"{len(after)} {label}", *cells, f"{(changes > 0).sum()} won, {(changes < 0).sum()} lost")


def descriptors(collection, pairs):
    """Whitened as in a search: the catalogue's (N, D), its products, and the photos' (P, 2, D)."""
    stored = collection.descriptors("siglip2")
    is_own = ~np.isin(stored.ids, collection._engine.store.items.views())
    whitening = Whitening.fit(stored.vectors[is_own], is_own.sum())
    loaded = collection._engine.loaded
    queries = loaded.parts(loaded.named("siglip2")).queries
    photos = np.array(
        [queries.of_file(each).descriptor for pair in pairs.values() for each in pair]
    )
    owners = np.array([name.partition("/")[0] for name in stored.names])[is_own]
    return whitening(stored.vectors[is_own]), owners, whitening(photos).reshape(len(pairs), 2, -1)


def projections(catalogue, owners, photos, products):
    """By cosine alone. Both photos of a product meet a projection that other products gave."""
    folds = np.arange(len(products)) % FOLDS
    own = np.array([catalogue[owners == product].mean(axis=0) for product in products])

    def first_places(fold, strength):
        fitted = folds != fold
        matrix = shrunk(np.eye(own.shape[1]), (photos[:, 0] - own)[fitted], strength)
        names = np.concatenate([owners, products[fitted]])
        gallery = describe(np.vstack([catalogue, photos[fitted, 0]]) @ matrix, root=False)
        scores = photos[~fitted].reshape(-1, len(matrix)) @ matrix @ gallery.T
        is_own = np.arange(len(names)) < len(owners)
        galleries = is_own, ~np.isin(names, products[fitted]), np.ones(len(names), bool)
        firsts = [names[np.where(each, scores, -np.inf).argmax(axis=1)] for each in galleries]
        return np.array(firsts) == products[~fitted].repeat(2)

    row("strength", "in the catalogue", "among unconfirmed products", "with the others' views")
    for strength in STRENGTHS:
        right = np.hstack([first_places(fold, strength) for fold in range(FOLDS)])
        row(strength, *(f"{share:.1%}" for share in right.mean(axis=1)))


def grouping(photos):
    """How the log's bound on the cosine treats the second photos, among all the first ones."""
    earlier = photos[:, 0]
    cosines = centred(photos[:, 1], earlier) @ centred(earlier, earlier).T
    joins = cosines.max(axis=1) >= SAME_THING
    right = cosines.argmax(axis=1) == np.arange(len(photos))
    row("repeated misses", f"{joins.sum()} of {len(photos)} grouped, {right[joins].sum()} rightly")


def measure(collection, pairs, count):
    none, half, every = ask(collection, pairs, count).transpose(1, 0, 2)
    compare("products, all confirmed", none, every)
    compare("confirmed, of half", none[::2], half[::2])
    compare("not confirmed, beside those", none[1::2], half[1::2])
    whitened = descriptors(collection, pairs)
    projections(*whitened, np.array(list(pairs)))
    grouping(whitened[2])


def main():
    count = {"type": int, "default": 20, "help": "in the catalogue; it has 306"}
    asked = {"type": int, "help": "how many of them are searched for; by default all"}
    given = arguments(__doc__, products=count, asked=asked)
    shop = Path(given.data, "shop")
    products = sorted(path.name for path in (shop / "catalogue").iterdir())[: given.products]
    photos = {each: sorted((shop / "snapshots" / each).glob("*.jpg")) for each in products}
    pairs = {product: paths for product, paths in photos.items() if len(paths) == 2}
    with TemporaryDirectory() as scratch, ticnn.Collection(scratch) as collection:
        fill(collection, shop, products, pairs)
        measure(collection, pairs, given.asked)


if __name__ == "__main__":
    main()
