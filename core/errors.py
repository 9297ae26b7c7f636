"""One family of errors. Each message names the file, the cause and the remedy."""


class ColonyCountError(Exception):
    """A problem that the user can mend; it is shown without a traceback.

    Attributes:
        code: A word by which a program knows those errors that it can act on; otherwise empty.
    """

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class MosaicError(ColonyCountError):
    """The imagery cannot be counted as it is."""


class NotPlacedError(MosaicError):
    """The imagery is not tied to the Earth, and nothing else gives the size of its pixels."""


class TooCoarseError(MosaicError):
    """A mosaic's pixels are too large to show single animals."""


class VideoError(ColonyCountError):
    """A clip cannot be counted as it is."""


class VectorError(ColonyCountError):
    """Polygons or points cannot be used as they are."""


class TableError(ColonyCountError):
    """A table, or a season made from one, cannot be used as it is."""


class ModelError(ColonyCountError):
    """A model is missing, damaged or too new."""


class DeviceError(ColonyCountError):
    """The device or the package that a job needs is not there."""


class OutputError(ColonyCountError):
    """Results cannot be written."""


class LockedError(OutputError):
    """Another program holds a results file."""


def root_cause(error: BaseException) -> str:
    """Return the first line of the innermost cause, which is where GDAL says what went wrong."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
