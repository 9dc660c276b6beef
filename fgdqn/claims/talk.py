"""What Thoppe and Gopalan state in "Does DQN Learn?", Baird's divergence, and whether FG-DQN does any better."""

from fgdqn.claims import measures as m
from fgdqn.claims.experiment import Claim, Experiment
from fgdqn.claims.paper import FG, VALUE_ERROR
from fgdqn.claims.rules import Better, Mean, Often, Side

SOMETIMES = 0.02  # the least share that 200 seeds can rule out
OURS = "not published"

Q = Side("Q-learning", {"agent": "q_learning"})
GREEDY_FG, GREEDY_Q, IID_FG, IID_Q = (
    Side(f"{words} {side.name}", side.choices | {"behavior": behavior})
    for behavior, words in (("epsilon_greedy", "epsilon-greedy"), ("iid", "i.i.d."))
    for side in (FG, Q)
)
NARROW_FG, NARROW_DQN, WIDE_FG, WIDE_DQN = (
    Side(f"{units}-unit {name}", {"agent": agent, "network.hidden": f"[{units}]"})
    for units in (1, 4)
    for agent, name in (("fg", "FG-DQN"), ("dqn", "DQN"))
)
WORST_POLICY = m.ends_at([1, 0])


def _sometimes(name: str, side: Side, words: str, measure: m.Measure, published: str = "it can") -> Claim:
    return Claim(name, f"{side.name} can {words}", published, Often(side, measure, "above", SOMETIMES))


def _on_random_mdps(units: int, fg: Side, dqn: Side) -> tuple[Claim, ...]:
    return (
        _sometimes(f"not_monotone_{units}", dqn, "lose value as it learns", m.LOSES_VALUE),
        _sometimes(f"not_local_{units}", dqn, "end short of a local optimum", m.ENDS_IMPROVABLE),
        _sometimes(f"worse_{units}", dqn, "end worse than it began", m.ENDS_WORSE),
        _sometimes(f"fg_worse_{units}", fg, "end worse than it began", m.ENDS_WORSE, OURS),
        Claim(
            f"fg_regret_{units}",
            f"{fg.name} ends with less regret than {dqn.name}",
            OURS,
            Better(fg, dqn, m.final("start_regret", "final regret from the start")),
        ),
    )


THREE_OUTCOMES = Experiment(
    "three_outcomes",
    "Three outcomes of a linear learner",
    (GREEDY_FG, GREEDY_Q, IID_FG, IID_Q),
    (
        *(
            Claim(
                label,
                f"Epsilon-greedy Q-learning can end {label}",
                "it can",
                Often(GREEDY_Q, m.ends(label), "above", SOMETIMES),
            )
            for label in ("optimal", "trapped", "oscillating")
        ),
        Claim(
            "fg_better",
            "Under epsilon-greedy, FG-DQN ends optimal more often",
            OURS,
            Better(GREEDY_FG, GREEDY_Q, m.ends("optimal")),
        ),
        Claim(
            "fg_reliable",
            "Under epsilon-greedy, FG-DQN nearly always ends optimal",
            OURS,
            Often(GREEDY_FG, m.ends("optimal"), "above", 0.95),
        ),
        Claim(
            "fg_reliable_iid",
            "On i.i.d. pairs, FG-DQN nearly always ends optimal",
            OURS,
            Often(IID_FG, m.ends("optimal"), "above", 0.95),
        ),
        Claim(
            "fg_better_iid",
            "On i.i.d. pairs, FG-DQN ends optimal more often",
            OURS,
            Better(IID_FG, IID_Q, m.ends("optimal")),
        ),
    ),
    ("outcomes", "regret"),
    ("default",),
)

WORST = Experiment(
    "worst_policy",
    "Convergence to the worst policy",
    (FG, Q),
    (
        Claim("worst", "Q-learning converges to the worst policy", "it does", Often(Q, WORST_POLICY)),
        Claim("fg_avoids", "FG-DQN avoids the worst policy", OURS, Often(FG, WORST_POLICY, "below")),
    ),
    ("regret", "bellman_error"),
    ("default",),
)

RANDOM_MDPS = Experiment(
    "random_mdps",
    "First against last regret, over random MDPs",
    (NARROW_FG, NARROW_DQN, WIDE_FG, WIDE_DQN),
    (*_on_random_mdps(1, NARROW_FG, NARROW_DQN), *_on_random_mdps(4, WIDE_FG, WIDE_DQN)),
    ("first against last", "start_regret"),
    ("default",),
)

BAIRD = Experiment(
    "baird",
    "Baird's star",
    (FG, Q),
    (
        Claim("diverges", "The semi-gradient diverges", "it does", Often(Q, m.DIVERGES)),
        Claim("bounded", "The full gradient stays bounded", "it does", Often(FG, m.DIVERGES, "below")),
        Claim("accurate", "The full gradient ends near Q*", OURS, Mean(FG, VALUE_ERROR, "below", 0.5)),
    ),
    ("divergence", "bellman_error"),
    ("default",),
)

EXPERIMENTS = (THREE_OUTCOMES, WORST, RANDOM_MDPS, BAIRD)
