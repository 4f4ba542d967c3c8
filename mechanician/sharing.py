"""Several AIs may share a connector or a tool set. The last one to let go closes it."""

from weakref import WeakSet


def hold(resource: object, user: object) -> None:
    _users(resource).add(user)


def release(resource: object, user: object) -> bool:
    """Returns whether nobody holds it any more."""
    users = _users(resource)
    users.discard(user)
    return not users


def _users(resource: object) -> WeakSet[object]:
    # Set here, since users' subclasses need not call their base's constructor.
    users: WeakSet[object] = vars(resource).setdefault("_held_by", WeakSet())
    return users
