"""The stages of a study, the roles of its arms, and the ways that a job can end."""

from enum import StrEnum


class Stage(StrEnum):
    agreement = "agreement"
    accuracy = "accuracy"
    timing = "timing"


class Role(StrEnum):
    """Why an arm is in its study."""

    main = "main"
    published = "published"  # a published recipe, shown beside the main arms
    recipe = "recipe"  # one end of a gap between two recipes
    against = "against"  # its other end
    forward = "forward"  # `recipe`, with one factor's keys as in `against`
    backward = "backward"  # `against`, with one factor's keys as in `recipe`


class Status(StrEnum):
    ok = "ok"
    refused = "refused"  # the job's input cannot be used; a record has this as `error`
    error = "error"
    diverged = "diverged"
    timeout = "timeout"
    killed = "killed"
    out_of_memory = "out of memory"
    aborted = "aborted"
