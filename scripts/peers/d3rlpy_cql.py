"""d3rlpy's discrete CQL on a CartPole log, scored on the real environment after each stretch of updates.

python d3rlpy_cql.py LOG.csv UPDATES STRETCHES [key=value ...]
"""

import json
import sys
import time

import d3rlpy
import gymnasium
import numpy as np
import pandas
import torch

EPISODES = 20


def mean_return(learner: d3rlpy.algos.DiscreteCQL) -> float:
    envs = gymnasium.make_vec("CartPole-v1", EPISODES, vectorization_mode="sync")
    observations, running, total = envs.reset(seed=0)[0], np.ones(EPISODES, bool), 0.0
    while running.any():
        observations, rewards, terminated, truncated, _ = envs.step(learner.predict(observations))
        total += rewards[running].sum()
        running &= ~(terminated | truncated)
    return total / EPISODES


path, updates, stretches, *changes = sys.argv[1:]
settings = {key: json.loads(value) for key, value in (change.split("=") for change in changes)}
torch.set_num_threads(1)
d3rlpy.seed(0)
log = pandas.read_csv(path)
dataset = d3rlpy.dataset.MDPDataset(
    log.filter(regex="^state_").to_numpy(np.float32),
    log.action.to_numpy(),
    log.reward.to_numpy(np.float32),
    log.terminated.to_numpy(),
    log.truncated.to_numpy(),
    transition_picker=d3rlpy.dataset.MultiStepTransitionPicker(settings.pop("n_step", 1), 0.99),
)
if settings.pop("scaled", False):
    settings["observation_scaler"] = d3rlpy.preprocessing.StandardObservationScaler()
learner, scoring = d3rlpy.algos.DiscreteCQLConfig(**settings).create(), 0.0
for stretch, _ in learner.fitter(
    dataset,
    n_steps=int(updates),
    n_steps_per_epoch=int(updates) // int(stretches),
    logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
    show_progress=False,
):
    began = time.process_time()
    result = {"updates": stretch * int(updates) // int(stretches), "seconds": round(began - scoring, 1)}
    print("result", json.dumps(result | {"return": mean_return(learner)}), flush=True)
    scoring += time.process_time() - began
