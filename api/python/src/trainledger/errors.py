"""Everything that the package raises about a service, a job or a study."""

from collections.abc import Sequence

from .views import Job, Study


class TrainledgerError(Exception):
    pass


class LocalServiceError(TrainledgerError):
    """The local service could not be started."""


class Unreachable(TrainledgerError, ConnectionError):
    """No answer came. A write may or may not have taken effect."""


class ApiError(TrainledgerError):
    """The service refused a request. The text is the service's own message."""

    def __init__(self, message: str, code: int = 0, causes: Sequence[dict[str, str]] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.causes = list(causes)


class BadRequest(ApiError):
    pass


class Unauthorized(ApiError):
    pass


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


class Gone(ApiError):
    """What was asked for, such as a pod's output, no longer exists."""


class Invalid(ApiError):
    """Fields of a manifest are wrong; `causes` names each."""


class Unavailable(ApiError):
    """The service is busy or cannot work just now."""


class JobFailed(TrainledgerError):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        failure = self.job["failure"] or {}
        lines = [_failure(self.job)]
        if output := failure.get("lastOutput"):
            lines.append(f"Its last output:\n{output.rstrip()}")
        if hint := failure.get("hint"):
            lines.append(f"What to try: {hint}")
        return "\n".join(lines)


class StudyFailed(TrainledgerError):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.study = study

    def __str__(self) -> str:
        return _failure(self.study)


class WaitTimeout(TrainledgerError, TimeoutError):
    """The wait is over; the job or study goes on."""


def _failure(view: Job | Study) -> str:
    return f"{view['kind']} {view['namespace']}/{view['name']} failed ({view['reason']}): {view['message']}"
