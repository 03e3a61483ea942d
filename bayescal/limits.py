"""The largest inputs that are read. Sizes are checked before memory is allocated for them."""

MAX_SPECTRA = 10_000_000
MAX_CHANNELS = 2_000_000
MAX_VALUES = 2_000_000_000
MAX_FILE_BYTES = 50_000_000_000


def check_shape(source: str, spectra: int, channels: int) -> None:
    """Refuse a table of `spectra` by `channels`, held or claimed by `source`, past the limits."""
    check_count(source, spectra, MAX_SPECTRA, "spectra")
    check_count(source, channels, MAX_CHANNELS, "channels")
    check_count(source, spectra * channels, MAX_VALUES, "values")


def check_count(source: str, count: int, limit: int, things: str) -> None:
    """Refuse a `count` of `things`, held or claimed by `source`, above `limit`."""
    if count > limit:
        raise ValueError(
            f"{source}: {count:,} {things} is past the limit of {limit:,}. If that size is "
            "real, split the data; if not, the file is damaged, so export it again."
        )
