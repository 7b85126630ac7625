"""Finding every object of the collection that one photo shows, and each of its units."""

from collections.abc import Callable
from dataclasses import replace

from indexer.search.detect.candidates import Candidates
from indexer.search.detect.judge import Judge
from indexer.search.detect.photo import Photo, bitmap_of, decoded
from indexer.search.detect.places import Place
from indexer.search.detect.regions import visible
from indexer.search.detect.survey import matched_places, settled
from indexer.search.detect.types import Detection
from indexer.search.loaded_models import ModelParts
from indexer.search.score.confidence import probability
from indexer.search.selection import Group
from indexer.search.types import Hit
from indexer.search.verify import outlines
from indexer.search.verify.backdrop import without_backdrop
from indexer.search.verify.match import Match
from indexer.search.verify.pictures import Bitmap
from indexer.search.votes.loader import LocalIndexLoader
from indexer.store.store import Store
from model.imaging import Decoder
from model.runtime.blas import single_threaded
from ticnn.types.detections import Unit
from ticnn.types.search_options import SearchOptions

DETECTED = 0.5  # the confidence that `detect` asks for unless told otherwise
NEAREST = 5  # images by the whole photo's descriptor, which need no local features
SUBJECT = 0.4  # the share of the photo from which a place may be a studio's backdrop
LEAST_SHOWN = 0.4  # the share of a unit that lies in the photo, unless it fills that


def detect_objects(
    store: Store,
    local_index: LocalIndexLoader,
    decoder: Decoder,
    parts: ModelParts,
    data: bytes,
    options: SearchOptions,
    warn: Callable[[str], None],
) -> list[Detection]:
    """Each object that the photo shows, once, with its units. The surest comes first."""
    if options.min_confidence is None:
        options = replace(options, min_confidence=DETECTED)
    searcher = parts.searcher
    shown = searcher.shown(options)
    parts.extractor.limits.check_file_size(len(data))
    with searcher.timer("decode"):
        picture = decoded(decoder, data)
    if picture.warning:
        warn(picture.warning)

    with searcher.timer("rerank"), single_threaded():
        descriptor = parts.extractor.embed_crop(picture)
        nearest = searcher.neighbours.closest(descriptor, NEAREST, None, exact=False).ids.tolist()
        candidates = Candidates(store, local_index.local_index())

        bitmap = bitmap_of(picture)
        judge = Judge(Photo(bitmap), candidates, parts, shown, warn)
        places = matched_places(judge, nearest)
        if subject := _without_backdrop(bitmap, places, candidates):
            judge = replace(judge, photo=Photo(subject), on_backdrop=True)
            places = matched_places(judge, nearest)
        places = settled(judge, places)

    ids = shown.kept({image_id for place in places for image_id in place.scores})
    hits = {hit.image.id: hit for hit in searcher.neighbours.hits(descriptor, ids)}
    return _objects(places, hits, judge)


def _without_backdrop(photo: Bitmap, places: list[Place], candidates: Candidates) -> Bitmap | None:
    matches = [match for place in places for match in place.found.items()]
    large = [(key, found) for key, found in matches if found.share_of_query >= SUBJECT]
    return without_backdrop(photo, candidates.thumbnail, [m for m in large if not m[1].is_copy])


def _objects(places: list[Place], hits: dict[int, Hit], judge: Judge) -> list[Detection]:
    """A unit goes to its best hit's group, or to a surer unit's whose picture is a copy."""
    shown = judge.shown
    photo = judge.photo.bitmap
    answers = [(place, shown.select(_hits_at(place, hits))) for place in places]
    answers = [(place, selected) for place, selected in answers if selected]
    objects: dict[Group, Detection] = {}
    for place, selected in sorted(answers, key=lambda answer: -(answer[1][0].fused_score or 0)):
        best = selected[0]
        whole = place.outline(best.image.id)
        outline = visible(whole, photo)
        room = min(outlines.area(whole), outlines.area(photo.foreground))
        if outlines.area(outline) < LEAST_SHOWN * room:
            continue
        copies = (
            hit for hit in selected if judge.candidates.are_copies(best.image.id, hit.image.id)
        )
        hit = next((hit for hit in copies if shown.group_of(hit) in objects), best)
        group = shown.group_of(hit)
        found = objects.setdefault(group, Detection(_label(hit, group), selected, []))
        found.units.append(Unit(outlines.rounded(outline), hit.confidence or 0))
        found.units.sort(key=lambda unit: -unit.confidence)
    return list(objects.values())


def _label(hit: Hit, group: Group) -> str:
    if isinstance(group, str):
        return group
    return hit.image.name if hit.item is None or group == hit.image.id else hit.item.id


def _hits_at(place: Place, hits: dict[int, Hit]) -> list[Hit]:
    """The best first. One that is not verified must be more likely than not."""
    scored = []
    for image_id, score in sorted(place.scores.items(), key=lambda item: -item[1]):
        match = place.found[image_id].match if image_id in place.found else Match(False, 0)
        if image_id in hits and (match.verified or score > 0):
            hit = replace(hits[image_id], match=match, fused_score=round(score, 6))
            scored.append(replace(hit, confidence=probability(score)))
    return scored
