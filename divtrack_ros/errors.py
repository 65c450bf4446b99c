"""Failures that a user can cause, named for what happened. Each message gives the cause."""


class DivtrackError(Exception):
    """Base of every error that is the input's fault rather than a bug."""


class InvalidBox(DivtrackError, ValueError):
    """A box cannot start or correct a target."""


class InvalidImage(DivtrackError, ValueError):
    """An image is malformed, of an unsupported kind or too large."""


class InvalidSetting(DivtrackError, ValueError):
    """A setting is unknown, of the wrong type or out of range."""


class InvalidData(DivtrackError, ValueError):
    """A video, recording, label file or data set cannot be read."""


class MissingWeights(DivtrackError):
    """Trained weights are absent or unusable."""


class NotStarted(DivtrackError, RuntimeError):
    """A tracker was updated before it was given a target."""


class NotActive(DivtrackError):
    """The node is not in its active state."""


class NoImage(DivtrackError):
    """There is no image to start a target on."""


class StampUnavailable(DivtrackError):
    """No cached image has the stamp that a box was drawn on."""


class UnknownTarget(DivtrackError):
    """No target has the given id."""


class TooManyTargets(DivtrackError):
    """The limit on targets has been reached."""


class LabelTooLong(DivtrackError):
    """A label is over the limit."""
