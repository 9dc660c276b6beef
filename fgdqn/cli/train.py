"""`fgdqn train`."""

from fgdqn.config.compose import Composer


def main(argv: list[str]) -> int:
    composer = Composer(argv)
    if composer.inform():
        return 0
    plan = composer.plan()

    from fgdqn.cli.watch import run_watched, show
    from fgdqn.running.sweep import created

    with created(plan):
        return show(plan.folder, [job.folder for job in plan.jobs], run_watched(plan.folder, plan.jobs))
