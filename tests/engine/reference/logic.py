"""True, false and unknown."""


def either(truths):
    truths = list(truths)
    return True if True in truths else None if None in truths else False


def opposite(truth):
    return None if truth is None else not truth


def both(truths):
    return opposite(either(map(opposite, truths)))


def agreed(truths):
    truths = set(truths)
    return truths.pop() if len(truths) == 1 else None


def quantify(truths, quantifier):
    return either(truths) if quantifier != "every" else bool(truths) and both(truths)
