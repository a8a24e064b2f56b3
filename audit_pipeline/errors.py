"""Errors whose message is written for the user, and shown without a traceback."""


class AuditError(Exception):
    """Something that the user can put right."""


class SourceError(AuditError):
    """A file that cannot be imported."""


class UnrelatedFileError(SourceError):
    """A file that is in no format that adaudit reads."""


class EmptyFileError(SourceError):
    """A file with nothing in it but white space."""


class NoAdsError(SourceError):
    """A well-formed export that holds no ad, such as the last page of an API query."""


class OwnOutputError(NoAdsError):
    """Something that adaudit wrote, such as an export or a bundle."""


class GateError(AuditError):
    """Data that failed a check, or that has no current passing record."""
