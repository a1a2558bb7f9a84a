"""What keeps one load finite. The limits count over its file and all that it uses."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from schedreg._experiments.entries import Entry
from schedreg._experiments.links import Link
from schedreg._text.document import Document
from schedreg._text.nodes import MAX_BYTES, MAX_VALUES
from schedreg.errors import ConfigError, Problem, SchedregError

MAX_SCHEDULES = 100_000
MAX_LISTED = 10**7
MAX_CHAIN = 50
MAX_FILES = 1000

_TOO_MANY_LISTED = f"expands past the limit of {MAX_LISTED:,} listed values"


class OverLimit(SchedregError):
    """No `ConfigError`, since those are collected while the work goes on. Its cause is one."""


class Limits:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._documents = {document}
        self._chain: list[Link] = []
        self._real_paths: dict[str, str] = {}
        self._schedules = 0
        self._listed = self._foreseen = 0

    @property
    def current(self) -> Entry:
        """The entry that is being resolved."""
        return self._chain[-1].entry

    def count_entry(self, link: Link, inherited: int) -> None:
        """Before any validation, so that too much is refused at once."""
        entry = link.entry
        self._schedules += entry.size()
        if self._schedules > MAX_SCHEDULES:
            message = f"expands past the limit of {MAX_SCHEDULES:,} schedules; sweep fewer values"
            raise self._document.error([entry.trace(Problem(message, ("sweep",)))])
        own = entry.listed() if entry.axes else 0  # else the document's own limit is far lower
        self._listed += own
        self._foreseen += own + inherited * entry.size()
        if self._foreseen > MAX_LISTED:
            with self.following(link):
                self._refuse(_TOO_MANY_LISTED)

    def real_path(self, path: str) -> str:
        if path not in self._real_paths:
            self._real_paths[path] = path if "\0" in path else os.path.realpath(path)
            if len(self._real_paths) > MAX_FILES:
                self._refuse(f"uses more than the limit of {MAX_FILES:,} files")
        return self._real_paths[path]

    @contextmanager
    def following(self, link: Link, as_model: bool = False) -> Iterator[None]:
        """Note that an entry is being resolved, and refuse to come back to it."""
        if link in self._chain:
            cycle = [*self._chain[self._chain.index(link) :], link]
            route = " -> ".join(each.entry.name if as_model else str(each) for each in cycle)
            if as_model:
                raise ConfigError(f"models form a cycle ({route}); name a beta schedule")
            raise ConfigError(f"`use` forms a cycle ({route}); give one of them a `type`")
        if len(self._chain) > MAX_CHAIN:
            start = " -> ".join(map(str, self._chain[:3]))
            self._refuse(f"a chain ({start} ...) passes the limit of {MAX_CHAIN} links")
        self._chain.append(link)
        try:
            yield
        finally:
            self._chain.pop()

    def count_inherited(self, listed: int) -> None:
        """As it happens, since a nested or swept `use` is not foreseen."""
        self._listed += listed
        if self._listed > MAX_LISTED:
            self._refuse(_TOO_MANY_LISTED)

    def count_document(self, document: Document) -> None:
        if document in self._documents:
            return
        self._documents.add(document)
        size = sum(each.size for each in self._documents)
        if size > MAX_BYTES or sum(each.value_count for each in self._documents) > MAX_VALUES:
            limit = f"{MAX_BYTES >> 20} MB or {MAX_VALUES:,} keys and values"
            self._refuse(f"with {document.source}, the files pass the limit of {limit}")

    def _refuse(self, message: str) -> NoReturn:
        problem = Problem(f"{message}; sweep or use less", self._chain[0].entry.path)
        raise OverLimit from self._document.error([problem])
