"""A small shop: drawings as products, of which one is a draft."""

from tests.support.pictures import jpeg

BOOT, HAT, DRAFT = 1, 2, 3  # the seeds of their pictures
UNKNOWN = 8  # of a drawing that no product has


def stock(collection):
    """Gives the ids of the products' pictures."""
    items = {
        "boot": {"title": "Boot", "url": "https://boots.example/boot", "price": 1289.5},
        "hat": {"title": "<b>Hat</b>", "in_stock": False},
        "draft": {"title": "Secret", "published": False},
    }
    pictures = {}
    for seed, (name, values) in zip((BOOT, HAT, DRAFT), items.items(), strict=True):
        pictures[name] = collection.add(jpeg(seed), f"supplier-{name}.jpg", {"shelf": "A7"}).id
        collection.put_item(name, [pictures[name]], **values, currency="EUR", fields={"cost": 12})
    return pictures
