"""Exceptions and warnings, and their conversion from the library's errors and messages."""

import functools
import re
import sys
import warnings
from collections.abc import Iterable


class Error(Exception):
    """The base class of every error that beampath raises."""


class UsageError(Error, ValueError):
    """An option is invalid, independently of the data."""


class DataError(Error, ValueError):
    """The data is corrupt, or inconsistent with the options."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class BeampathWarning(UserWarning):
    """A warning about the configuration or an input file, such as an array's grating lobes."""

    code = ""  # such as "grating-lobes"


class FrameWarning(BeampathWarning):
    """A warning about one frame, such as that it was skipped or that its mask was not met."""


_ERROR_TYPES = {error_type.__name__: error_type for error_type in (UsageError, DataError, FileError)}


def convert_option_names(message: str) -> str:
    """Rewrites each command-line option in `message` as a keyword: --max-paths becomes `max_paths`."""
    return re.sub(r"(?<![^\s(])--([a-z][a-z0-9-]*)", lambda name: f"`{name[1].replace('-', '_')}`", message)


def create_error(type_name: str, message: bytes) -> Error:
    return _ERROR_TYPES[type_name](convert_option_names(message.decode(errors="replace")))


class Message(str):
    """The text of a warning, with its code and the number of frames that it describes."""

    code: str
    frame_count: int

    def __new__(cls, text: str, code: str = "", frame_count: int = 0) -> "Message":
        message = super().__new__(cls, text)
        message.code, message.frame_count = code, frame_count
        return message


@functools.lru_cache(64)  # a loop over frames repeats the same records
def parse_messages(records: str) -> tuple[Message, ...]:
    """Parses the zero-terminated records that the native module returns."""
    fields = (record.split("\t", 2) for record in records.split("\0")[:-1])
    return tuple(Message(convert_option_names(text), code, int(count)) for code, count, text in fields)


def issue_warnings(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Issues each distinct message as a warning attributed to the caller, and returns those messages."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    distinct = tuple(dict.fromkeys(messages))
    for message in distinct:
        warning = (FrameWarning if message.frame_count else BeampathWarning)(str(message))
        warning.code = message.code
        warnings.warn(warning, stacklevel=level)
    return distinct


def issue_native_warnings(records: str) -> tuple[Message, ...]:
    return issue_warnings(parse_messages(records))
