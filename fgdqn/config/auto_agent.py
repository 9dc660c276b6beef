"""The rules that `agent=auto` may become."""

from typing import Any

import yaml

from fgdqn.config.loader import CONF
from fgdqn.core.errors import Refusal, suggest

LISTS = ("for_logs", "for_tables", "for_images", "for_networks", "for_paper")


def candidates(agent: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    """Each candidate's `agent` section, the best first. Keys that were set beside `auto` stay."""
    if agent.get("name") != "auto":
        return [agent]
    given = {key: value for key, value in agent.items() if key not in ("name", *LISTS)}
    return [built_in_agent(name) | given for name in agent.get(f"for_{kind}") or [None]]


def built_in_agent(name: object) -> dict[str, Any]:
    if name not in (names := built_in_names()):
        raise Refusal(f"agent=auto cannot become {name}. {suggest(str(name), names)}")
    return yaml.load((CONF / "agent" / f"{name}.yaml").read_bytes(), yaml.CSafeLoader)


def built_in_names() -> list[str]:
    return [path.stem for path in (CONF / "agent").glob("*.yaml") if path.stem != "auto"]
