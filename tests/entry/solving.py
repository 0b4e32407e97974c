import altcha


def solve(challenge):
    """The value of a join's `challenge`, found by altcha's own solver."""
    parsed = altcha.Challenge.from_dict(challenge)
    return altcha.Payload(parsed, altcha.solve_challenge(parsed)).to_base64()
