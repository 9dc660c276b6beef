"""After training: says if a run fell short where its transitions show that the past matters."""

from contextlib import suppress
from pathlib import Path

from fgdqn.config.job import Job
from fgdqn.core.errors import Refusal
from fgdqn.results.labels import printable
from fgdqn.results.settings import Results, Setting
from fgdqn.results.verdict import earnings, is_poor
from fgdqn.store.load import load_job

ROOM = 0.25  # of the way from the best episode down to random play
EPISODE_BYTES = 200_000


def memory_notice(jobs: list[Job], root: Path) -> str | None:
    """Of one seed of the first job, and only if all jobs train on one problem without a memory."""
    if not jobs or any(job.problem is not jobs[0].problem or not job.config.memory.is_none for job in jobs):
        return None
    job = jobs[0]
    if job.problem.mdp or job.problem.log or job.problem.deterministic or job.config.replay.frames:
        return None
    with suppress(Refusal):  # such as for a checkpoint that a cluster has not written yet
        settings = Results([load_job(each.folder, EPISODE_BYTES) for each in jobs]).settings
        if all(setting.having("finished") and _may_fall_short(setting) for setting in settings):
            return _examined(job, root)
    return None


def _may_fall_short(setting: Setting) -> bool:
    """Where no goal is known, the best episode of training shows what can be earned."""
    returns = [seed.episodes["return"].max() for seed in setting.counted if len(seed.episodes.get("return", ()))]
    if is_poor(setting) or not returns or "mean_reward" in setting.metric_names:
        return True
    greedy, random = (each.mean() for each in earnings(setting))
    return bool(max(returns) - greedy > ROOM * (max(returns) - random))


def _examined(job: Job, root: Path) -> str | None:
    # Most runs never get here, and are spared these imports.
    from fgdqn.diagnosis.causes.memory import PAST_MATTERS, remembering
    from fgdqn.diagnosis.changes import Changes
    from fgdqn.diagnosis.markov import past_matters
    from fgdqn.diagnosis.stored import StoredSeed
    from fgdqn.diagnosis.variants import Variants

    if not past_matters(StoredSeed(job, job.config.seed).experience):
        return None
    variants = Variants(job, root)
    if not variants.job_with(change := remembering(Changes(variants), "history")):
        return None
    return f"{PAST_MATTERS}\nTry a policy with memory: {printable(variants.command(change))}"
