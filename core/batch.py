"""Counting mosaics into a folder that may hold earlier counts of them, which are reused or joined as relatives."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .counting import Job, count_mosaic, fingerprint
from .errors import ColonyCountError, MosaicError, NotPlacedError, TableError
from .events import Caution, Progress, Report, part_of
from .flights import add_warnings, is_same_flight, overlap_cautions, picture_of, review_seams, stitch_folder
from .geo.vectors import Layer
from .imagery.folders import is_photograph
from .imagery.identity import Identity, identify
from .imagery.photographs.supplied import NOTHING_SUPPLIED, Supplied
from .results.publishing import publish_zones
from .results.relatives import Source, counts_in, has_same_imagery, has_same_name, share_out
from .results.schema import link_to, sample_of
from .results.store import CountFile
from .workers import side_by_side


@dataclass(frozen=True)
class Order:
    """Something to count.

    Attributes:
        mosaic: A mosaic, or a folder of one flight's photographs.
        density_path: The name for its raster.
        counts_path: The name for its GeoPackage.
        flight: In a season, its site and date as those names have them.
        supplied: What the user says of its photographs.
    """

    mosaic: Path
    density_path: Path
    counts_path: Path
    flight: str = ""
    supplied: Supplied = NOTHING_SUPPLIED


@dataclass(frozen=True)
class MosaicOutcome:
    """A mosaic's count.

    Attributes:
        count: Its file.
        is_reused: Whether that was there already.
        strays: Earlier counts with hand work, of a mosaic that had this one's name or place but other pictures.
    """

    count: CountFile
    is_reused: bool
    strays: list[CountFile]


def count_batch(
    orders: Sequence[Order], job: Job, reuse: bool, report: Report, *, separately: bool = False
) -> Generator[MosaicOutcome | ColonyCountError, None, None]:
    """Count each mosaic, or with `reuse` find its unchanged count. One that fails gives its error.

    The orders' GeoPackages all go to one folder. Photographs among them that may overlap fail, unless `separately`.

    Raises:
        LockedError: A season's earlier count cannot be read, so its hand work would be missed.
    """
    earlier, locked = counts_in(orders[0].counts_path.parent)
    for error in locked.values():
        if orders[0].flight:
            raise error
        report(Caution(f"{error} Any hand counts in it are added by the next `check estimate`."))
    orders, refused, report = _stitch_folders(orders, report)
    if not (separately or orders[0].flight):
        refused |= _refuse_overlaps(orders, job)
    pictures = [*(order.mosaic.absolute() for order in orders), *(Path(one.record.input) for one in earlier)]
    may_overlap = len(pictures) > 1 and any(is_photograph(one.mosaic) for one in orders)
    overlaps = overlap_cautions(pictures, job.pixel_size) if may_overlap else {}
    identities = [_identity(order.mosaic) if earlier else Identity("", []) for order in orders]
    sources = [Source(order.mosaic, one.content, order.flight) for order, one in zip(orders, identities, strict=True)]
    candidates = share_out(earlier, sources)

    def count_one(index: int, report: Report) -> MosaicOutcome:
        if index in refused:
            raise refused[index]
        order, similar = orders[index], candidates[index]
        finished = _find_finished(order, identities[index], job, similar) if reuse else None
        count = finished or _count(order, job, report)
        if overlap := overlaps.get(order.mosaic.absolute()):
            add_warnings(count, [overlap], report)
        unread = [link_to(path, count.path) for path in locked]
        mosaic, time = _place_and_time(order.mosaic)
        count.update(
            input=mosaic, input_sample=sample_of(order.mosaic), input_time=time, flight=order.flight, unread=unread
        )
        strays = join_relatives(count, similar)
        # A season's hand work goes to the counts that are left once its flights have been joined.
        if not order.flight:
            inherit_hand_work(count, report)
            if finished is None and count.record.photographs:
                add_warnings(count, [stray_caution(stray) for stray in strays], report)
            elif finished is None:
                for stray in strays:
                    report(Caution(stray_caution(stray)))
        return MosaicOutcome(count, finished is not None, strays)

    # Mosaics of one name take turns, so that their results are numbered in the order given.
    in_turn = len({order.counts_path for order in orders}) < len(orders)
    yield from side_by_side(count_one, range(len(orders)), report, in_turn)


def _stitch_folders(orders: Sequence[Order], report: Report) -> tuple[list[Order], dict[int, MosaicError], Report]:
    """Return the orders with a picture for each flight, the errors of those that have none, and a reporter to go on."""
    orders, errors = list(orders), {}
    # GDAL reads some kinds of folder as rasters.
    folders = [index for index, order in enumerate(orders) if order.mosaic.is_dir() and not _is_raster(order.mosaic)]
    for done, index in enumerate(folders):
        order, part = orders[index], part_of(part_of(report, 0, 2), done, len(folders))
        try:
            orders[index] = replace(
                order, mosaic=stitch_folder(order.mosaic, order.counts_path.parent, order.supplied, part)
            )
        except (MosaicError, TableError) as error:
            # A season has no such options, since its flights may differ in them.
            remedy = " In a survey table, that is a column named like the option: photo_height for --height."
            errors[index] = MosaicError(f"{error}{remedy if order.flight and ' --' in str(error) else ''}", error.code)
    return orders, errors, part_of(report, 1, 2) if folders else report


def _refuse_overlaps(orders: Sequence[Order], job: Job) -> dict[int, MosaicError]:
    """Return an error for each photograph that may overlap another: a table of their counts would be added up."""
    overlaps = overlap_cautions([order.mosaic.absolute() for order in orders], job.pixel_size)
    return {
        index: MosaicError(f"{overlap} For each photograph's own count, add --separately.")
        for index, order in enumerate(orders)
        if (overlap := overlaps.get(order.mosaic.absolute()))
    }


def _is_raster(folder: Path) -> bool:
    return bool(_identity(folder).content)


def _count(order: Order, job: Job, report: Report) -> CountFile:
    try:
        count = count_mosaic(order.mosaic, job, order.density_path, order.counts_path, report)
    except NotPlacedError as error:
        if not is_photograph(order.mosaic):
            raise
        raise NotPlacedError(f"{error} If it is one of a flight's photographs, count their folder.") from error
    review_seams(count, report)
    return count


def count_new_zones(density_path: Path, zones: Layer, counts_path: Path, report: Report) -> CountFile:
    """Count new polygons from a density raster, with the hand work of the counts beside it or beside the new one."""
    earlier = {one.path: one for path in (density_path, counts_path) for one in counts_in(path.parent)[0]}
    count = publish_zones(density_path, zones, counts_path)
    review_seams(count, report)
    (similar,) = share_out(list(earlier.values()), [Source(Path(count.record.input), count.record.imagery)])
    join_relatives(count, similar)
    count.take_dots(count.relatives())
    inherit_hand_work(count, report)
    return count


def join_relatives(count: CountFile, similar: Sequence[CountFile]) -> list[CountFile]:
    """Record which of some counts are of this one's imagery, and return the others of its name that hold hand work."""
    others = {link_to(other.path, count.path): other for other in similar if other.path != count.path}
    related = [link for link in others if link in count.record.relatives or has_same_imagery(others[link], count)]
    # A relative may know of others that no longer look alike, as after a change of both the model and the file.
    known = {link for relative in related for link in others[relative].record.relatives}
    related += [link for link in others if link in known and link not in related]
    count.update(relatives=sorted(related))
    unrelated = (other for link, other in others.items() if link not in related)
    namesakes = (other for other in unrelated if has_same_name(other, count) or is_same_flight(other, count))
    return [other for other in namesakes if other.has_hand_work()]


def stray_caution(stray: CountFile) -> str:
    """Say that an earlier count's hand work is not used."""
    if stray.record.photographs:
        return (
            f"The hand counts in {stray.path.name} are kept there, and are not used here: they were made on "
            f"{picture_of(stray).name}, which was stitched from other photographs or with other options. To go on "
            "with them, count that picture. Further photographs can be joined to it as another row of a survey."
        )
    return f"The hand counts in {stray.path.name} seem to be of other pictures than this mosaic's, and are not used."


def inherit_hand_work(count: CountFile, report: Report) -> None:
    """Give a count the hand work of its relatives, and their check's new figures if they had any."""
    try:
        relatives = count.relatives()
        was_estimated = any(one.record.estimated for one in (count, *relatives))
        if not any(one.has_hand_work() for one in relatives) or not count.edit_hand_work():
            return
        report(Progress(f"{count.path.name} has the hand work of earlier counts of the same imagery", 1))
        # QGIS may have ended in the middle of a review, before any estimate.
        if was_estimated or count.hand_work().has_review:
            # Most counts have no hand work, and start sooner without this.
            from .updating import update_count

            update_count(count, report)
    except ColonyCountError as error:
        # The count itself is whole, and every later step of a check tries again.
        report(Caution(f"The hand work of an earlier count is not yet in {count.path.name}. {error}"))


def _identity(mosaic: Path) -> Identity:
    try:
        return identify(mosaic)
    except MosaicError:
        # Counting it will give the message.
        return Identity("", [])


def _place_and_time(mosaic: Path) -> tuple[str, int]:
    return str(mosaic.absolute()), mosaic.stat().st_mtime_ns


def _find_finished(order: Order, identity: Identity, job: Job, similar: Sequence[CountFile]) -> CountFile | None:
    if not similar:
        return None
    wanted = fingerprint(job.open(order.mosaic), identity, job)
    finished = [count for count in similar if count.record.fingerprint == wanted and count.density_path.exists()]
    # A copy has a new time. A file that has been written to where it is may differ in what the hash passes over.
    mosaic, time = _place_and_time(order.mosaic)
    finished = [count for count in finished if count.record.input != mosaic or count.record.input_time in (0, time)]
    # Outside a season, results go by their mosaic's name, or their flight's folder's.
    name = (order.mosaic.stem, order.counts_path.stem.removesuffix("_counts"))
    return next((count for count in finished if order.flight or count.path.name.startswith(name)), None)
