"""The runs of a user's own model. They belong to the server, so no page that closes or loses touch can end one."""

import threading

from polylevel_dashboard.jobs import Job, Key

#: The finished jobs whose results a returning page can still see.
_KEPT = 12


class OwnRuns:
    """One job runs at a time, for all visitors."""

    def __init__(self) -> None:
        #: The query of the page that started the latest job, where a page with no query of its own opens.
        self.query = ""
        self._jobs: dict[Key, Job] = {}
        self._latest: Job | None = None
        self._lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._latest is not None and not self._latest.outcome.finished

    def find(self, key: Key) -> Job | None:
        return self._jobs.get(key)

    def start(self, key: Key, query: str) -> None:
        """Unless a job is running."""
        with self._lock:
            if self.is_running:
                return
            self._latest = Job(key, after=self._latest)
            others = [(other, job) for other, job in self._jobs.items() if other != key]
            self._jobs = dict([*others[-_KEPT:], (key, self._latest)])
            self.query = query

    def stop(self) -> None:
        if self._latest:
            self._latest.stop()
