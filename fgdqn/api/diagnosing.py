"""`fgdqn.diagnose`. It is apart from the rest of the API, since importing it imports JAX."""

import sys
import warnings
from typing import Any

from fgdqn.api.calls import Folder, folders_of, using_jax
from fgdqn.api.given import give_again
from fgdqn.core.errors import Refusal
from fgdqn.diagnosis.folder import diagnose_folders
from fgdqn.diagnosis.result import Diagnosis, Suspicion
from fgdqn.results.labels import printable
from fgdqn.results.settings import Results


@using_jax()
def diagnose(
    source: Results | Folder,
    *,
    seconds: float | None = None,
    progress: bool = True,
    env: Any = None,
    rule: Any = None,
    network: Any = None,
) -> Diagnosis | list[Diagnosis]:
    """Find out why a run fell short and try a fix, as `fgdqn diagnose` does. Each job's folder gets `diagnosis.json`.

    Args:
        source: `Results`, or the folder of a run or a sweep.
        seconds: A hard stop. A second call carries on from there.
        progress: Whether to print the likely cause, and each experiment as it starts.
        env, rule, network: The objects that the run was given, if it was trained in another Python process.

    Returns:
        A `Diagnosis` with the fields of `diagnosis.json`, or a list of them for a sweep. The fix is in `mend`.

    Example:
        >>> results = fgdqn.train("env=baird", "agent=q_learning")
        >>> fgdqn.diagnose(results, progress=False).cause
        'divergence'
    """
    folders = folders_of(source)
    give_again(folders, env=env, rule=rule, network=network)

    def tell(message: str) -> None:
        if progress:
            print(printable(message), file=sys.stderr)

    diagnoses = []
    for found in diagnose_folders(folders, seconds, tell):
        if isinstance(found, Refusal):
            warnings.warn(f"Left out: {found}", stacklevel=3)
        elif isinstance(found, Suspicion):
            tell(found.text)
        else:
            diagnoses.append(found)
    return diagnoses[0] if [each.folder for each in diagnoses] == folders[:1] else diagnoses
