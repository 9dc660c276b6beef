"""Which keys each choice uses. A problem suggests values for many; those that the chosen parts ignore are dropped."""

from typing import Any

FORESTS, GYMS, DEEP = ("forest", "forest_partial"), ("gym", "gymnax"), ("mlp", "conv")

# group: [(its keys, the key that decides, the values under which they are used)]
USED_WITH: dict[str, list[tuple[str, str, tuple[Any, ...]]]] = {
    "env": [
        ("p", "name", FORESTS),
        ("states", "name", (*FORESTS, "random_mdp")),
        ("actions features instance", "name", ("random_mdp",)),
        ("path time_limit", "name", ("mdp",)),
        ("id kwargs deterministic", "name", GYMS),
    ],
    "agent": [
        ("target_period", "through_target", (False,)),
        ("temperature", "bootstrap", ("softmax",)),
        ("step_size damping iterations", "solver", ("gauss_newton",)),
        ("eta", "name", ("residual",)),
    ],
    "replay": [("alpha beta", "sampling", ("prioritized",))],
    "behavior": [
        ("epsilon start decay horizon repeat", "name", ("epsilon_greedy",)),
        ("temperature", "name", ("softmax",)),
        ("probabilities", "name", ("fixed",)),
    ],
    "network": [
        ("hidden activation layer_norm normalize output_scale", "name", DEEP),
        ("action_input", "name", ("mlp",)),
        ("channels", "name", ("conv",)),
        ("init init_range", "name", ("linear",)),
    ],
    "optimizer": [
        ("horizon final", "schedule", ("cosine", "linear")),
        ("delay power", "schedule", ("robbins_monro",)),
    ],
}


def drop_unused(values: dict[str, Any]) -> dict[str, str]:
    """Remove the keys that have no effect, and return for each a message that says why."""
    dropped = {}
    own_rule = not str(values["agent"].get("_target_")).startswith("fgdqn.")
    for group, rules in USED_WITH.items():
        section = values[group]
        for keys, decider, users in rules:
            if section.get(decider) in users or (own_rule and keys == "eta"):
                continue
            switch = group if decider == "name" else f"{group}.{decider}"
            for key in set(keys.split()) & set(section):
                del section[key]
                dropped[f"{group}.{key}"] = (
                    f"{group}.{key} has no effect with {group}={section.get('name', section.get(decider))}. "
                    f"Leave it out, or use it with {switch}={' or '.join(str(user).lower() for user in users)}."
                )
    return dropped
