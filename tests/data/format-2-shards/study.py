def design(rng):
    return {"x": rng.normal(size=20)}


def sample(rng, n, setup):
    return setup["x"][:n] + rng.normal(size=n)


def mean(data, scale=1):
    return {"x": scale * data.mean()}
