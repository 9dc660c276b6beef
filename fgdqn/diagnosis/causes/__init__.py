"""The causes of a failure. To add one, copy a file here and list its class below."""

from fgdqn.diagnosis.causes.bias import Bias
from fgdqn.diagnosis.causes.capacity import Capacity
from fgdqn.diagnosis.causes.cause import CauseOfFailure
from fgdqn.diagnosis.causes.data import Data
from fgdqn.diagnosis.causes.discount import Discount
from fgdqn.diagnosis.causes.divergence import Divergence
from fgdqn.diagnosis.causes.exploration import Exploration
from fgdqn.diagnosis.causes.memory import Memory
from fgdqn.diagnosis.causes.optimization import Optimization

# Among signs of equal strength, an earlier cause is tried first. More data help with most causes, so they come last.
CAUSES: dict[str, CauseOfFailure] = {
    "divergence": Divergence(),
    "optimization": Optimization(),
    "exploration": Exploration(),
    "discount": Discount(),
    "capacity": Capacity(),
    "bias": Bias(),
    "memory": Memory(),
    "data": Data(),
}
