from fgdqn.theory.offline.chain import Estimate


class VectorEstimator:
    def __init__(self, *a):
        self.logged = Estimate(0, 0, 0)

    def estimate(self, act):
        return Estimate(0, 0, 0)
