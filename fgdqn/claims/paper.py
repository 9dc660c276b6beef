"""What Avrachenkov, Borkar, Dolhare and Patil state in "Full Gradient DQN Reinforcement Learning", sections 4 and 5.

A published number is read in the direction of the paper's argument: FG-DQN must do about that well or better, and
its rival about that badly or worse. A count of wrong actions may be off by half, as if rounded.
"""

from fgdqn.claims import measures as m
from fgdqn.claims.experiment import Claim, Experiment
from fgdqn.claims.rules import Better, Mean, Often, Optimal, Side

MUCH = 1.5  # the factor that "much faster" and "much better" are held to

FG = Side("FG-DQN", {"agent": "fg"})
DQN = Side("DQN", {"agent": "dqn"})
DOUBLE = Side("double sampling", {"agent": "double_sampling"})
CONDITIONAL, PLAIN, POOLED = (
    Side(f"{mean} replay", {"agent": "fg", "replay.mean": mean}) for mean in ("conditional", "plain", "pooled")
)
VALUE_ERROR = m.final("value_error", "final distance from Q*")


def _cuts_from(age: int) -> Claim:
    policy = [0] * age + [1] * (10 - age)
    return Claim("policy", f"The optimal policy cuts from age {age}", " ".join(map(str, policy)), Optimal(FG, policy))


FASTER = Claim(
    "faster",
    "FG-DQN's Bellman error converges much faster than DQN's",
    "a plot",
    Better(FG, DQN, m.STEPS_TO_CONVERGE, MUCH),
)
LOW_VARIANCE = Claim(
    "variance",
    "FG-DQN's Bellman error varies less between runs",
    "a plot",
    Better(FG, DQN, m.spread("bellman_error", "Bellman error")),
)

FIG1 = Experiment(
    "fig1",
    "Figure 1: the forest, gamma 0.8, p 0.05",
    (FG, DQN),
    (
        _cuts_from(2),
        FASTER,
        LOW_VARIANCE,
        Claim(
            "converges",
            "FG-DQN's policy starts to converge to the optimal one",
            "at about step 8,000",
            Mean(FG, m.mean_hamming(8_000, 12_000), "below", 0.5),
        ),
        Claim("spikes", "DQN's policy errs late, more than FG-DQN's", "many spikes", Better(FG, DQN, m.LATE_HAMMING)),
        Claim("myopic", "DQN's one-bit error is the myopic policy", "0 1 1 1 1 1 1 1 1 1", Often(DQN, m.MYOPIC)),
    ),
    ("bellman_error", "hamming"),
)

FIG2 = Experiment(
    "fig2",
    "Figure 2: the forest, gamma 0.95, p 0.01",
    (FG, DQN),
    (
        _cuts_from(5),
        FASTER,
        LOW_VARIANCE,
        Claim(
            "policy_variance",
            "DQN's policy varies more between runs",
            "very high variance",
            Better(FG, DQN, m.spread("hamming", "Hamming distance")),
        ),
        Claim("stable", "FG-DQN's policy is more stable", "fewer variations", Better(FG, DQN, m.LATE_CHANGES)),
        Claim(
            "dqn_error", "DQN may end with many wrong actions", "3 or 4", Mean(DQN, m.WORST_LATE_HAMMING, "above", 2.5)
        ),
        Claim("fg_error", "FG-DQN ends with few wrong actions", "2 on average", Mean(FG, m.LATE_HAMMING, "below", 2.5)),
    ),
    ("bellman_error", "hamming"),
)

FIG3 = Experiment(
    "fig3",
    "Figure 3: the forest with partial fires, gamma 0.9, p 0.2",
    (FG, DOUBLE),
    (
        _cuts_from(2),
        Claim(
            "quicker",
            "FG-DQN nears the optimal policy sooner than double sampling",
            "a plot",
            Better(FG, DOUBLE, m.mean_hamming(0, 20_000)),
        ),
        Claim("stable", "FG-DQN's policy is more stable", "a plot", Better(FG, DOUBLE, m.LATE_CHANGES)),
        Claim(
            "fluctuates",
            "Double sampling's policy still fluctuates late",
            "after step 30,000",
            Often(DOUBLE, m.fluctuates(30_000, 40_000)),
        ),
        Claim("error", "Double sampling ends with wrong actions", "2 to 4", Mean(DOUBLE, m.LATE_HAMMING, "above", 1.5)),
    ),
    ("bellman_error", "hamming"),
)

FIG5 = Experiment(
    "fig5",
    "Figure 5: CartPole-v0",
    (FG, DQN),
    (
        Claim(
            "fg_perfect",
            "FG-DQN regularly returns 200",
            "after episode 800",
            Mean(FG, m.perfect_share(801, 1000), "above", 0.5),
        ),
        Claim(
            "dqn_perfect",
            "DQN hardly ever returns 200",
            "in 1,000 episodes",
            Mean(DQN, m.perfect_share(1, 1000), "below", 0.05),
        ),
        Claim(
            "fg_return",
            "FG-DQN's return is high at episode 1,000",
            "about 175",
            Mean(FG, m.mean_return(901, 1000), "above", 160),
        ),
        Claim(
            "dqn_return",
            "DQN's return is low at episode 1,000",
            "50 to 75",
            Mean(DQN, m.mean_return(901, 1000), "below", 75),
        ),
        Claim(
            "much_better",
            "FG-DQN is much better than DQN at episode 1,000",
            "175 against 50 to 75",
            Better(FG, DQN, m.mean_return(901, 1000), MUCH),
        ),
        Claim("better", "FG-DQN earns more than DQN while learning", "a plot", Better(FG, DQN, m.mean_return(1, 1000))),
    ),
    ("typical run", "mean run"),
)

REPLAY_BIAS = Experiment(
    "replay_bias",
    "Section 4: three means of the TD error, on figure 3's problem",
    (CONDITIONAL, PLAIN, POOLED),
    (
        Claim(
            "conditional",
            "Conditional replay, eq. (19), ends near Q*",
            "argued, not run",
            Mean(CONDITIONAL, VALUE_ERROR, "below", 0.5),
        ),
        Claim(
            "plain",
            "Plain replay, eq. (27), ends much further from Q*",
            "argued, not run",
            Better(CONDITIONAL, PLAIN, VALUE_ERROR, MUCH),
        ),
        Claim(
            "pooled",
            "Pooled replay, eq. (28), ends much further from Q*",
            "argued, not run",
            Better(CONDITIONAL, POOLED, VALUE_ERROR, MUCH),
        ),
    ),
    ("value_error", "hamming"),
)

EXPERIMENTS = (FIG1, FIG2, FIG3, FIG5, REPLAY_BIAS)
