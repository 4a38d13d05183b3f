"""A cassette for each pytest test. The names here are for annotations and warning filters."""

from .cassette import Cassette, CassetteWarning, Request

__all__ = ["Cassette", "CassetteWarning", "Request"]
